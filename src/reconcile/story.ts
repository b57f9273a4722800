import type { Outcome } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import { awaitingPredecessor } from "../core/pacing/after.ts";
import { queued } from "../core/pacing/budget.ts";
import { settling } from "../core/pacing/not-before.ts";
import { deployStarting } from "../core/verdict/decide.ts";
import { awaitingSync, synced } from "../strategies/git/review.ts";

// How the outcomes of several passes add up to one report.

export function isSettling({ cause }: Outcome): boolean {
  return cause === settling;
}

/** Waiting for a rollout, and not for a person or for a time that may be days away. */
export function isQueued({ cause, requeueAt }: Outcome): boolean {
  return [settling, queued, awaitingPredecessor, deployStarting].includes(cause) && requeueAt !== undefined;
}

export function isRolling({ rollout }: Outcome): boolean {
  return rollout === "rolling";
}

/** A workload that was restarted, and is current by the last pass, is reported as restarted. */
export function retold(earlier: Outcome | undefined, later: Outcome): Outcome {
  const acted = earlier && ["restarted", "committed", "notified", "restamped", "adopted"].includes(earlier.outcome);
  const followsUp =
    later.outcome === "current" ||
    (later.outcome === "stale" && later.rollout !== undefined) ||
    (earlier?.outcome === "committed" && [awaitingSync, synced].includes(later.cause));
  if (!acted || !followsUp) return later;
  const wentWrong = later.rollout !== earlier.rollout && (later.rollout === "failed" || later.rollout === "timed-out");
  return {
    ...earlier,
    rollout: later.rollout,
    reason: wentWrong ? `${earlier.reason}; ${later.reason}` : earlier.reason,
  };
}

/** A rollout that ran out of time long ago is `stale`, and no concern of this run. */
export function brokenRollouts(outcomes: Outcome[]): string[] {
  return outcomes.flatMap((outcome) => {
    if (outcome.rollout === "failed") return [`the rollout of ${pathOf(outcome)} failed`];
    const ours = ["restarted", "committed"].includes(outcome.outcome) || outcome.cause === synced;
    return ours && outcome.rollout === "timed-out"
      ? [`the rollout of ${pathOf(outcome)} passed --rollout-timeout`]
      : [];
  });
}
