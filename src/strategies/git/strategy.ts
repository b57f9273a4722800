import type { Strategy } from "../strategy.ts";

/** Commits the token, so that the GitOps tool makes the rollout. `core/verdict/commits.ts` follows it from there. */
export const gitStrategy: Strategy = {
  name: "git",
  replacedBy: "controller",
  outcome: "committed",
  steps({ git, progress }) {
    if (!git) return {};
    // Git and the manifest readers are loaded only by a pass that uses them.
    const step = import("./push.ts").then(({ pushStep }) => pushStep(git, progress));
    return { beforeWrite: async (batch) => (await step)(batch) };
  },
};
