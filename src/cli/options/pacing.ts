import { parseWindow } from "../../core/model/window.ts";
import { parseDuration } from "../../util/duration.ts";
import { parseCount } from "../../util/scalars.ts";
import { optional, toggle, value } from "./option.ts";

export const pacing = {
  title: "Pacing",
  options: {
    maxRollouts: value("COUNT", parseCount, "20", "Restamp's rollouts in flight at once. 0 is unlimited"),
    maxRolloutsPerNamespace: value("COUNT", parseCount, "0", "The same in each namespace. 0 is unlimited"),
    rolloutTimeout: value("DURATION", parseDuration, "10m", "After this long a rollout gives up its place"),
    haltOnFailure: toggle("Keep a config that broke one rollout from the workloads still waiting for it", true),
    settle: value("DURATION", parseDuration, "3s", "How long a source must be quiet before its workloads restart"),
    cooldown: value("DURATION", parseDuration, "0s", "The least time between two restarts of a workload"),
    window: optional("CRON", parseWindow, 'The minutes in which restarts are allowed, such as "* 2-4 * * 1-5"'),
  },
};
