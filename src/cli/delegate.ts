import { chooseProxy } from "../kube/proxy.ts";
import type { GitSettings, StrategyContext } from "../strategies/strategy.ts";
import { UsageError } from "../util/errors.ts";
import type { Invocation, OptionsOf } from "./command.ts";
import type { webhook, writeBack } from "./options/delegates.ts";
import { type gitAccess, originOf } from "./options/git.ts";
import { flagOf } from "./options/option.ts";

export type DelegateOptions = OptionsOf<[typeof webhook, typeof writeBack, typeof gitAccess]>;

/** The settings of `--git-repo` or `--webhook-url`, each of which hands restarts to another system. */
export function delegateSettingsOf({
  options,
  io,
}: Invocation<DelegateOptions>): Pick<StrategyContext, "git" | "webhook"> {
  const { webhookUrl: url, gitRepo } = options;
  if (gitRepo && url) throw new UsageError("--git-repo and --webhook-url each replace the restart; choose one");
  if (gitRepo) {
    const git: GitSettings = {
      origin: originOf(gitRepo, options.gitBranch, options, io),
      path: options.gitPath ?? ".",
      namespace: options.gitNamespace,
      fallback: options.gitFallback === "patch",
      kustomizeArgs: options.kustomizeArg,
      env: io.env,
      signal: io.signal,
    };
    return { git };
  }

  // An empty variable for the repository must not lead to direct restarts that the GitOps tool knows nothing of.
  const orphan = (["gitBranch", "gitPath", "gitPushBranch"] as const).find((key) => options[key]);
  if (orphan) throw new UsageError(`${flagOf(orphan)} needs --git-repo`);
  return { webhook: url && { url, proxy: chooseProxy(url, undefined, io.env) } };
}
