import { parseDuration } from "../../util/duration.ts";
import type { Command, OptionsOf } from "../command.ts";
import { locking } from "../options/cluster.ts";
import { reporting } from "../options/general.ts";
import { passGroups } from "../options/groups.ts";
import { hooks } from "../options/hooks.ts";
import { toggle, value } from "../options/option.ts";
import { metricsExport, telemetry } from "../options/telemetry.ts";

const once = {
  title: "One pass",
  options: {
    dryRun: toggle("Show what a pass would do, and write nothing at all"),
    check: toggle("Like --dry-run, and exit 3 if there is work to do"),
    strict: toggle("Exit 1 if a workload is invalid, blocked or stale"),
    wait: toggle("Repeat passes until the rollouts and their queue are done. Exit 1 if one fails"),
    timeout: value("DURATION", parseDuration, "10m", "How long --wait goes on"),
  },
};

const groups = [once, reporting, hooks, ...passGroups, locking, telemetry, metricsExport] as const;
export type ReconcileOptions = OptionsOf<typeof groups>;

export const reconcile: Command<ReconcileOptions> = {
  name: "reconcile",
  summary: "Make one pass: restart the workloads whose config changed",
  groups,
  examples: [
    ["See what a pass would do", "restamp reconcile --dry-run"],
    [
      "Two namespaces, five rollouts at a time, to the end",
      "restamp reconcile -n shop,billing --max-rollouts 5 --wait",
    ],
    ["After an Argo CD sync", "restamp reconcile --wait --argocd-app shop"],
    ["For a script", "restamp reconcile --check --output json"],
  ],
  run: async (invocation) => (await import("../actions/reconcile.ts")).reconcile(invocation),
};
