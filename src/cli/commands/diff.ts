import type { Command, OptionsOf } from "../command.ts";
import { findings, manifests, repeated } from "../options/manifests.ts";
import { toggle } from "../options/option.ts";
import { reloader } from "../options/reloader.ts";
import { selection, verdict } from "../options/rules.ts";

const comparing = {
  title: "Comparing",
  options: {
    path: repeated("DIR", "Only this folder, and the folders that it deploys"),
    rendered: toggle("BASE and HEAD are files or folders, not commits. One may be - for stdin"),
    helmValues: repeated("FILE", "A values file for local charts, looked for in each chart first"),
    check: toggle("Exit 3 if anything restarts or is blocked, or if nothing could be analysed"),
    reloadOnCreate: verdict.options.reloadOnCreate,
    reloadOnDelete: verdict.options.reloadOnDelete,
  },
};

const groups = [comparing, manifests, findings, selection, reloader] as const;
export type DiffOptions = OptionsOf<typeof groups>;

export const diff: Command<DiffOptions> = {
  name: "diff",
  arguments: "<base> [head]",
  summary: "Say which workloads a change to the manifests will restart. Needs no cluster",
  groups,
  examples: [
    ["What the uncommitted edits will restart", "restamp diff HEAD"],
    ["A comment for a pull request", "restamp diff origin/main...HEAD --path clusters/prod --output markdown"],
    ["Manifests that any tool rendered", "restamp diff --rendered old.yaml new.yaml"],
  ],
  run: async (invocation) => (await import("../actions/diff.ts")).diff(invocation),
};
