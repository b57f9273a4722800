import type { Command, OptionsOf } from "../command.ts";
import { reporting } from "../options/general.ts";
import { passGroups } from "../options/groups.ts";
import { toggle } from "../options/option.ts";

const verdicts = {
  title: "Report",
  options: { strict: toggle("Exit 1 if a workload is invalid, blocked or stale") },
};

const groups = [reporting, verdicts, ...passGroups] as const;
export type StatusOptions = OptionsOf<typeof groups>;

export const status: Command<StatusOptions> = {
  name: "status",
  summary: "Say which workloads run stale config, since when and why. Writes nothing",
  groups,
  examples: [
    ["What is stale, whether or not it has opted in", "restamp status --auto-reload-all"],
    ["One namespace, for a script", "restamp status -n shop --output json"],
  ],
  run: async (invocation) => (await import("../actions/status.ts")).status(invocation),
};
