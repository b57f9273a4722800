import type { SourceId } from "./source.ts";
import type { WorkloadId } from "./workload.ts";

export const outcomeNames = [
  "restarted",
  "reloaded",
  "committed",
  "notified",
  "restamped",
  "adopted",
  "deferred",
  "blocked",
  "stale",
  "invalid",
  "failed",
  "current",
] as const;

export type OutcomeName = (typeof outcomeNames)[number];

export interface Verdict {
  outcome: OutcomeName;
  /** One of a fixed set of words, such as `cooldown`, which makes it fit for a metric label. */
  cause: string;
  /** For people. */
  reason: string;
  changed: SourceId[];
  /** Since when pods have run old config, if they do. */
  since?: number;
}

/** A pass's answer for one workload. Reports, metrics, Events, alerts and the exit code all derive from these. */
export interface Outcome extends WorkloadId, Verdict {
  uid?: string;
  apiVersion?: string;
  /** A rollout that Restamp started, and that has not finished. */
  rollout?: RolloutPhase;
  /** When a restart that was deferred may be due. Absent when it waits for a person. */
  requeueAt?: number;
  /** It served until Restamp restarted it, and has not recovered since. */
  failing?: Failing;
  /** Set while its pods are pinned to an earlier version than a source has now. */
  runs?: "previous";
}

export interface Failing {
  sources: { id: SourceId; keys?: string[] }[];
  how: string;
}

/**
 * A `held` rollout waits for a person: to resume it, delete pods or lower a partition. A `watching` one has passed its
 * soak and holds nothing up, but a crash still counts against its config.
 */
export type RolloutPhase = "rolling" | "soaking" | "watching" | "held" | "timed-out" | "failed";

export type RolloutFailure = "deadline" | "crash-loop" | "check" | "reported";

/** The cause of a `stale` outcome that rests on write times alone, and so fires no alert. */
export const suspected = "suspected";
/** The cause of a `current` outcome about which there is nothing to say. */
export const unchanged = "unchanged";

/** The workload was left with something to do or to find out. */
export function isUnsettled({ outcome }: { outcome: OutcomeName }): boolean {
  return ["deferred", "blocked", "invalid", "failed"].includes(outcome);
}
