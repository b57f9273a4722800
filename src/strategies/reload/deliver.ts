import { settingKeys } from "../../core/model/names.ts";
import type { ReloadPlan } from "../../core/selection/reload-plan.ts";
import { reloadSignals } from "../../core/selection/reload-settings.ts";
import type { Settings } from "../../core/selection/settings.ts";
import type { Address, Api } from "../../kube/api.ts";

/** The reload did not reach the application, and will not. The message holds nothing that came from the pod. */
export class Undeliverable extends Error {}

export interface Target {
  api: Api;
  pod: Address;
  plan: ReloadPlan;
  settings: Settings;
}

/**
 * Tells the application to reload, and resolves to whether it took the new config, as far as it says. An ApiError means
 * that the attempt failed on the way.
 */
export type Deliver = (target: Target) => Promise<"sent" | "refused">;

/** Such an init waits for signals and passes them on, without a handler that its status would show. */
const forwardingInit = /^Name:\s*(tini|dumb-init|catatonit|docker-init)/m;
const killedWithContainer = 137;

export const sendSignal: Deliver = async ({ api, pod, plan, settings }) => {
  const signal = settings.signal?.signal ?? "SIGHUP";
  // The kernel drops a signal to process 1 that has no handler, and `kill` still succeeds.
  const { stdout: status } = await api.exec(pod, plan.container!, ["sh", "-c", "cat /proc/1/status"]);
  const masks = [...status.matchAll(/^Sig(?:Cgt|Blk):\s*([0-9a-f]{1,32})$/gm)].map(([, mask]) => BigInt(`0x${mask}`));
  const isHandled = masks.some((mask) => (mask >> BigInt(reloadSignals[signal] - 1)) & 1n);
  if (masks.length > 0 && !isHandled && !forwardingInit.test(status)) {
    throw new Undeliverable(`the first process of the container ${plan.container} does not handle ${signal}`);
  }
  const { code } = await api.exec(pod, plan.container!, ["sh", "-c", `kill -s ${signal.slice(3)} 1`]);
  if (code !== 0 && code !== killedWithContainer)
    throw new Undeliverable(`${signal} could not be sent in the container ${plan.container}`);
  return "sent";
};

/** These say that the URL is wrong, and nothing about the config. */
const wrongUrl = [401, 403, 404, 405, 501];

export const postReload: Deliver = async ({ api, pod, plan, settings }) => {
  const code = await api.postToPod(pod, { ...settings.reloadUrl!, port: plan.port! });
  if (code < 300) return "sent";
  if (code < 400 || wrongUrl.includes(code))
    throw new Undeliverable(`the pod ${pod.name} takes no reload at ${settingKeys.reloadUrl}`);
  return "refused";
};
