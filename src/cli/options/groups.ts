import { parseDuration } from "../../util/duration.ts";
import type { OptionsOf } from "../command.ts";
import { connection, install, locking, scope } from "./cluster.ts";
import { webhook, writeBack } from "./delegates.ts";
import { reporting } from "./general.ts";
import { gitAccess } from "./git.ts";
import { hooks } from "./hooks.ts";
import { loop } from "./loop.ts";
import { type Option, resolve, toggle, value } from "./option.ts";
import { pacing } from "./pacing.ts";
import { reloader } from "./reloader.ts";
import { selection, verdict } from "./rules.ts";
import { metricsExport, telemetry } from "./telemetry.ts";

/** What a command that restarts workloads takes. */
const passGroups = [scope, selection, verdict, pacing, webhook, writeBack, gitAccess, reloader, connection] as const;

const once = {
  title: "One pass",
  options: {
    dryRun: toggle("Show what a pass would do, and write nothing at all"),
    check: toggle("Like --dry-run, and exit 3 if there is work to do"),
    strict: toggle("Exit 1 if a workload is invalid, blocked, stale or failing"),
    wait: toggle("Repeat passes until the rollouts and their queue are done. Exit 1 if one fails"),
    timeout: value("DURATION", parseDuration, "10m", "How long --wait goes on while no workload restarts or soaks"),
    watch: toggle("Learn from a watch which sources have changed since the last pass, and read only those", true),
    resync: { ...loop.options.resync, help: "How often a pass reads every source all the same. 0 is never" },
  },
};

export const reconcileGroups = [
  once,
  reporting,
  hooks,
  ...passGroups,
  install,
  locking,
  telemetry,
  metricsExport,
] as const;
export type ReconcileOptions = OptionsOf<typeof reconcileGroups>;

export const runGroups = [loop, ...passGroups, locking, telemetry] as const;
export type RunOptions = OptionsOf<typeof runGroups>;

export type ClusterOptions = OptionsOf<typeof passGroups> & { installSettings?: boolean };

/** A command takes only the options that affect it. The others have their defaults, whatever the variables say. */
export function withDefaults(given: Partial<ClusterOptions>): ClusterOptions {
  const rows = passGroups.flatMap(({ options }) => Object.entries<Option<unknown>>(options));
  const defaults = Object.fromEntries(rows.map(([key, option]) => [key, resolve(key, option, undefined, {})]));
  return { ...(defaults as ClusterOptions), ...given };
}
