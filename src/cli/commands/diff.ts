import type { Command } from "../command.ts";
import { diffGroups, type DiffOptions } from "../options/offline.ts";

export const diff: Command<DiffOptions> = {
  name: "diff",
  arguments: "<base> [head]",
  summary: "Say which workloads a change to the manifests will restart. Needs no cluster",
  groups: diffGroups,
  examples: [
    ["What the uncommitted edits will restart", "restamp diff HEAD"],
    ["A comment for a pull request", "restamp diff origin/main...HEAD --path clusters/prod --output markdown"],
    ["Manifests that any tool rendered", "restamp diff --rendered old.yaml new.yaml"],
  ],
  run: async (invocation) => (await import("../actions/diff.ts")).diff(invocation),
};
