import type { Command, OptionsOf } from "../command.ts";
import { locking } from "../options/cluster.ts";
import { passGroups } from "../options/groups.ts";
import { value } from "../options/option.ts";

const loop = {
  title: "Loop",
  options: { schedule: value("CRON", String, "* * * * *", "When to make a pass over the whole scope") },
};

const groups = [loop, ...passGroups, locking] as const;
export type RunOptions = OptionsOf<typeof groups>;

export const run: Command<RunOptions> = {
  name: "run",
  summary: "Make passes on a schedule",
  groups,
  examples: [["Keep the whole cluster current", "restamp run"]],
  run: async (invocation) => (await import("../actions/run.ts")).run(invocation),
};
