import { chooseProxy } from "../kube/proxy.ts";
import type { Courier } from "../strategies/courier.ts";
import { webhookCourier } from "../strategies/webhook.ts";
import { UsageError } from "../util/errors.ts";
import type { Invocation, OptionsOf } from "./command.ts";
import type { couriers, writeBack } from "./options/couriers.ts";
import { type gitAccess, originOf } from "./options/git.ts";
import { flagOf } from "./options/option.ts";

export type CourierOptions = OptionsOf<[typeof couriers, typeof writeBack, typeof gitAccess]>;

/** Runs `work` with the courier that the options ask for, if any. */
export async function withCourier<T>(
  invocation: Invocation<CourierOptions>,
  work: (courier: Courier | undefined) => Promise<T>,
): Promise<T> {
  const { options, io } = invocation;
  const { webhookUrl, gitRepo } = options;
  if (gitRepo && webhookUrl) throw new UsageError("--git-repo and --webhook-url each replace the restart; choose one");
  if (gitRepo) return work(await gitCourierOf(gitRepo, invocation));

  // An empty variable for the repository must not turn into restarts behind the GitOps tool's back.
  const orphan = (["gitBranch", "gitPath", "gitPushBranch"] as const).find((key) => options[key]);
  if (orphan) throw new UsageError(`${flagOf(orphan)} needs --git-repo`);
  return work(webhookUrl && webhookCourier(webhookUrl, chooseProxy(webhookUrl, undefined, io.env)));
}

/** Git and the manifest readers load only here. */
async function gitCourierOf(repo: string, { options, io, progress }: Invocation<CourierOptions>): Promise<Courier> {
  const { gitCourier } = await import("../strategies/git/write-back.ts");
  const { env, signal } = io;
  return gitCourier({
    origin: originOf(repo, options.gitBranch, options, io),
    path: options.gitPath ?? ".",
    namespace: options.gitNamespace,
    fallback: options.gitFallback === "patch",
    kustomizeArgs: options.kustomizeArg,
    env,
    signal,
    progress,
  });
}
