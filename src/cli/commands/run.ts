import type { Command, OptionsOf } from "../command.ts";
import { locking } from "../options/cluster.ts";
import { passGroups } from "../options/groups.ts";
import { loop } from "../options/loop.ts";
import { telemetry } from "../options/telemetry.ts";

const groups = [loop, ...passGroups, locking, telemetry] as const;
export type RunOptions = OptionsOf<typeof groups>;

export const run: Command<RunOptions> = {
  name: "run",
  summary: "Keep making passes: on a schedule, and as soon as a source changes",
  groups,
  examples: [
    ["Keep the whole cluster current", "restamp run"],
    ["Beside Reloader, to see what Restamp would do", "restamp run --dry-run"],
    ["Every five minutes, with no watches", 'restamp run --schedule "*/5 * * * *" --watch=false'],
  ],
  run: async (invocation) => (await import("../actions/run.ts")).run(invocation),
};
