import type { Canary } from "../../core/model/policy.ts";
import { parseWindow } from "../../core/model/window.ts";
import { parseDuration } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { parseCount } from "../../util/scalars.ts";
import { optional, toggle, value } from "./option.ts";

/** `false` turns the canary off. */
function parseCanary(text: string): Canary | false {
  const [, digits, isPercent] = /^(\d{1,9}(?:\.\d+(?= ?%))?) ?(%)?$/.exec(text.trim()) ?? [];
  if (!digits || (isPercent && Number(digits) > 100)) {
    throw new ParseError(`${quote(text)} is neither a count nor a percentage up to 100, such as 2 or 10%`);
  }
  return Number(digits) > 0 && (isPercent ? { percent: Number(digits) } : { count: Number(digits) });
}

export const pacing = {
  title: "Pacing",
  options: {
    canary: value("COUNT|PERCENT", parseCanary, "1", "How many consumers of a changed source restart first. 0 is off"),
    soak: value("DURATION", parseDuration, "30s", "How long a workload must stay healthy to prove a change. 0s is off"),
    maxRollouts: value("COUNT", parseCount, "20", "Restamp's rollouts in flight at once. 0 is unlimited"),
    maxRolloutsPerNamespace: value("COUNT", parseCount, "0", "The same in each namespace. 0 is unlimited"),
    rolloutTimeout: value("DURATION", parseDuration, "10m", "After this long a rollout gives up its place"),
    haltOnFailure: toggle("Keep a config that broke one rollout from the workloads still waiting for it", true),
    pin: toggle(
      "Keep versions of each source, and pin pods to those that they run, so that a bad change can be undone",
    ),
    pinSecrets: toggle('With --pin, also copy the Secrets that have restamp.io/pin: "true"'),
    rollbackOnFailure: toggle("With --pin, take every workload back from a version that broke one", true),
    settle: value("DURATION", parseDuration, "3s", "How long a source must be quiet before its workloads restart"),
    cooldown: value("DURATION", parseDuration, "0s", "The least time between two restarts of a workload"),
    window: optional("CRON", parseWindow, 'The minutes in which restarts are allowed, such as "* 2-4 * * 1-5"'),
  },
};
