import type { Command } from "../command.ts";
import { stampGroups, type StampOptions } from "../options/offline.ts";

export const stamp: Command<StampOptions> = {
  name: "stamp",
  arguments: "[paths...]",
  summary: "Write the hash of each workload's config into its manifest. Needs no cluster",
  groups: stampGroups,
  examples: [
    ["Ship config and restart in one commit", "restamp stamp deploy/"],
    ["Fail a pull request whose hashes are out of date", "restamp stamp deploy/ --check"],
    ["As a filter", "helm template shop ./chart | restamp stamp -"],
  ],
  run: async (invocation) => (await import("../actions/stamp.ts")).stamp(invocation),
};
