import { expect } from "vitest";
import type { Sandbox } from "../../support/namespace.ts";
import { type KubeObject, workload, type WorkloadKind, type WorkloadOptions } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { busyboxImage } from "../harness/images.ts";
import { eventually } from "./fixtures.ts";

/**
 * The test app. Like most programs it reads its config once, at the start: it logs its variables and the files under
 * /config. It obeys the same values as the simulated app in `support/control-plane/kubelet/app.ts`.
 */
const script = `
trap 'exit 0' TERM
config=$(env; for file in /config/* /config/*/*; do [ -f "$file" ] && echo "$file=$(cat "$file")"; done)
echo "$config"; echo started
case "$config\n" in
  *=crash"\n"*) exit 1 ;;
  *=never-ready"\n"*) ;;
  *) httpd -p 8080 ;;
esac
[ -z "$RUN_ONCE" ] || exit 0
lifetime=$(echo "$config" | sed -n 's/.*=crash-after-\\([0-9.]*\\)s$/\\1/p' | sort -n | head -n 1)
sleep "\${lifetime:-86400}" & wait $!
exit 1
`;

/** The fields of a container that runs the app. With `once` it ends after its report, as a Job's does. */
export function appContainer({ probe = false, once = false } = {}): object {
  return {
    image: busyboxImage,
    // The kubelet would expand $(NAME), and turns $$ into $.
    command: [...(once ? ["env", "RUN_ONCE=1"] : []), "sh", "-c", script.replaceAll("$", "$$$$")],
    ...(probe && { readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 } }),
  };
}

export interface AppOptions extends WorkloadOptions {
  kind?: WorkloadKind;
  probe?: boolean;
}

/** A workload that runs the app. By default: a Deployment that has opted in, with variables from `ConfigMap/app`. */
export function app(name: string, { kind = "Deployment", probe, container, ...options }: AppOptions = {}): KubeObject {
  return workload(kind, name, {
    annotations: { "reloader.stakater.com/auto": "true" },
    envFrom: ["ConfigMap/app"],
    ...options,
    container: { ...appContainer({ probe }), ...container },
  });
}

export function logOf(ns: Sandbox, { metadata }: KubeObject, container: string): Promise<string> {
  return ns.api.get(`/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/log?container=${container}`);
}

/** What the pod's process read at its latest start, by the variable's name or the file's path. */
export async function seenBy(ns: Sandbox, pod: KubeObject): Promise<Record<string, string | undefined>> {
  return eventually(async () => parseReport(await logOf(ns, pod, "app")));
}

function parseReport(log: string): Record<string, string | undefined> {
  if (!log.includes("\nstarted\n")) throw new Error(`The app has not reported its config yet: ${log}`);
  return Object.fromEntries([...log.matchAll(/^([^=\n]+)=(.*)$/gm)].map((match) => match.slice(1)));
}

/** That variable or file in each live pod of the workload, now. */
export async function seen(ns: Sandbox, name: string, key = "value"): Promise<(string | undefined)[]> {
  return Promise.all((await ns.pods(name)).map(async (pod) => (await seenBy(ns, pod))[key]));
}

/** Waits until the workload's live pods are all Ready, and have these values: one for each pod. */
export function untilSeen(ns: Sandbox, name: string, values: (string | undefined)[], key = "value"): Promise<void> {
  return eventually(async () => {
    const pods = await ns.pods(name);
    expect(pods.map(isReady), `which pods of ${name} are Ready`).toEqual(values.map(() => true));
    // A pod that was just deleted has no log to wait for, so each round reads the pods again.
    const logs = await Promise.all(pods.map((pod) => logOf(ns, pod, "app")));
    expect(
      logs.map((log) => parseReport(log)[key]),
      `${key} in ${name}`,
    ).toEqual(values);
  });
}

/** Ends the app's process, so that the kubelet restarts its container in the same pod. */
export async function killApp(ns: Sandbox, pod: KubeObject): Promise<void> {
  // The command dies with the container that it runs in, sometimes before it can report success.
  await ns.kubectl(["exec", pod.metadata.name, "--container=app", "--", "kill", "1"]).catch((error) => {
    if (!error.message.includes("exit code 137")) throw error;
  });
}
