import { type Policy, provesRollouts } from "../core/model/policy.ts";
import { pathOf } from "../core/model/workload.ts";
import { isSoaking, type PassOutcome } from "../pass/result.ts";
import { abridged } from "../util/text.ts";

/** What the passes of one `reconcile` add up to. */
export class RunSoFar {
  /**
   * When the run last got somewhere, on the monotonic clock: a workload was restarted, or was soaking. Only each
   * workload's first restart counts, so that a source which is rewritten all the time cannot keep the run going.
   */
  movedAt = performance.now();
  /** The last pass saw such a soak with time left. */
  isSoaking = false;

  readonly #merged = new Map<string, PassOutcome>();
  readonly #restarts = new Map<string, number>();
  readonly #wasRolling = new Set<string>();

  get outcomes(): PassOutcome[] {
    return [...this.#merged.values()];
  }

  add(outcomes: PassOutcome[]): void {
    let hasMoved = this.isSoaking;
    this.isSoaking = false;
    for (const outcome of outcomes) {
      const path = pathOf(outcome);
      const isRestart = ["restarted", "reloaded", "committed"].includes(outcome.outcome);
      if (isRestart) this.#restarts.set(path, (this.#restarts.get(path) ?? 0) + 1);
      const counts = (this.#restarts.get(path) ?? 0) <= 1;
      hasMoved ||= counts && isRestart;
      // A soak has a `requeueAt` until its time is up. After that it waits for a pod, which is no progress.
      this.isSoaking ||= counts && isSoaking(outcome) && outcome.requeueAt !== undefined;
      if (outcome.rollout !== undefined) this.#wasRolling.add(path);
      this.#merged.set(path, mergeOutcomes(this.#merged.get(path), outcome));
    }
    if (hasMoved) this.movedAt = performance.now();
  }

  /** What makes `--wait` fail. */
  failures(policy: Policy): string[] {
    return this.outcomes.flatMap((each) => failureOf(each, this.#wasRolling.has(pathOf(each)), policy) ?? []);
  }
}

/** A workload that was restarted, and is current by the last pass, is reported as restarted. */
function mergeOutcomes(earlier: PassOutcome | undefined, later: PassOutcome): PassOutcome {
  const acted =
    earlier && ["restarted", "reloaded", "committed", "notified", "restamped", "adopted"].includes(earlier.outcome);
  const followsUp =
    later.outcome === "current" ||
    (later.outcome === "stale" && later.rollout !== undefined) ||
    (earlier?.outcome === "committed" && ["awaiting-sync", "synced"].includes(later.cause));
  if (!acted || !followsUp || isUndelivered(later)) return later;
  const wentWrong = later.rollout !== earlier.rollout && (later.rollout === "failed" || later.rollout === "timed-out");
  return {
    ...earlier,
    rollout: later.rollout,
    failing: later.failing,
    unproven: later.unproven,
    reason: wentWrong ? `${earlier.reason}; ${later.reason}` : earlier.reason,
  };
}

/** A rollout that ran out of time before this run began is `stale`, and does not fail the run. */
function failureOf(outcome: PassOutcome, wasRolling: boolean, policy: Policy): string | undefined {
  const path = pathOf(outcome);
  if (outcome.rollout === "failed")
    return `the rollout of ${path} failed${outcome.failing ? `: ${outcome.failing.how}` : ""}`;
  if (outcome.failing) return `${path} is failing on a halted version: ${outcome.failing.how}`;
  if (outcome.unproven) return `the rollout of ${path} has no verdict, because ${outcome.unproven}`;
  if (wasRolling && isUndelivered(outcome)) return `the new config did not reach the pods of ${path}`;
  if (outcome.cause === "rolled-back" || (outcome.cause === "halted" && (provesRollouts(policy) || policy.pin)))
    return `${abridged(outcome.changed)} is halted in ${outcome.namespace}`;
  const isOurs = ["restarted", "committed"].includes(outcome.outcome) || outcome.cause === "synced";
  return isOurs && outcome.rollout === "timed-out" ? `the rollout of ${path} passed --rollout-timeout` : undefined;
}

function isUndelivered({ cause }: PassOutcome): boolean {
  return cause === "stuck-pod" || cause === "cached" || cause === "not-reloaded" || cause === "not-restarted";
}
