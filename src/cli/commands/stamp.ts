import type { Command, OptionsOf } from "../command.ts";
import { gitAccess } from "../options/git.ts";
import { findings, manifests } from "../options/manifests.ts";
import { optional, toggle } from "../options/option.ts";
import { reloader } from "../options/reloader.ts";
import { selection } from "../options/rules.ts";

const stamping = {
  title: "Stamping",
  options: {
    check: toggle("Write nothing, and exit 3 if a hash is out of date, or if nothing could be analysed"),
    keyFile: optional("FILE", String, "A key that makes plain Secrets safe to hash. Without it they are left out"),
    commit: toggle("Commit the files that changed, and no others"),
    push: toggle("Commit, and push"),
    repo: optional("URL", String, "Work on a temporary clone, in which the paths are looked for"),
    branch: optional("NAME", String, "The branch to clone or to push to"),
    gitPushBranch: optional("NAME", String, "With --repo: push to this branch instead, for review"),
  },
};

const groups = [stamping, manifests, findings, selection, reloader, gitAccess] as const;
export type StampOptions = OptionsOf<typeof groups>;

export const stamp: Command<StampOptions> = {
  name: "stamp",
  arguments: "[paths...]",
  summary: "Write the hash of each workload's config into its manifest. Needs no cluster",
  groups,
  examples: [
    ["Ship config and restart in one commit", "restamp stamp deploy/"],
    ["Fail a pull request whose hashes are out of date", "restamp stamp deploy/ --check"],
    ["As a filter", "helm template shop ./chart | restamp stamp -"],
  ],
  run: async (invocation) => (await import("../actions/stamp.ts")).stamp(invocation),
};
