import type { Command, OptionsOf } from "../command.ts";
import { reporting } from "../options/general.ts";
import { passGroups } from "../options/groups.ts";

const groups = [reporting, ...passGroups] as const;
export type ExplainOptions = OptionsOf<typeof groups>;

export const explain: Command<ExplainOptions> = {
  name: "explain",
  arguments: "<KIND/NAME>",
  summary: "Show what one workload depends on, and what the next pass will do. Writes nothing",
  groups,
  examples: [["Why was this not restarted?", "restamp explain deployment/web -n shop"]],
  run: async (invocation) => (await import("../actions/explain.ts")).explain(invocation),
};
