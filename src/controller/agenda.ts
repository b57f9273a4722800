import type { Outcome } from "../core/model/outcome.ts";
import { byNamespace, renew, type Coverage } from "../reconcile/coverage.ts";
import { isQueued, isRolling, isSoaking, type PassResult } from "../reconcile/result.ts";
import { second } from "../util/duration.ts";
import { lowest, unique } from "../util/lists.ts";

/** With nobody queued behind it, a rollout is followed only to tell how it ends. */
export const followEvery = 5 * second;
/** A rollout that has passed its soak is checked for a late crash this often. */
const watchEvery = 15 * second;
const shortestWait = 50;

interface Unfinished {
  dueAt: number;
  /** A pass that left this namespace out could overspend the budget, jump the queue or miss a halt. */
  bearsOnOthers: boolean;
  /** The size of the next wave depends on the rollouts that have passed their soak, wherever they are. */
  hasProof: boolean;
  awaitsWave: boolean;
}

/** What the next pass has to cover, and when. Times are on the monotonic clock. */
export class WorkQueue {
  /** `undefined` is the whole scope, which is where a loop starts. */
  #asked: Set<string> | undefined;
  readonly #unfinished = new Map<string, Unfinished>();

  ask(namespaces: Coverage): void {
    if (!namespaces) this.#asked = undefined;
    for (const namespace of namespaces ?? []) this.#asked?.add(namespace);
  }

  dueAt(): number {
    if (this.#asked?.size !== 0) return -Infinity;
    const times = [...this.#unfinished.values()].map(({ dueAt }) => dueAt);
    return lowest(times, Infinity);
  }

  /** A pass that fails has to `ask` for these again. */
  take(now: number): Coverage {
    const asked = this.#asked;
    this.#asked = new Set();
    const needsProofs = [...this.#unfinished.values()].some(({ awaitsWave }) => awaitsWave);
    const unfinished = [...this.#unfinished].filter(
      ([, { dueAt, bearsOnOthers, hasProof }]) => bearsOnOthers || dueAt <= now || (hasProof && needsProofs),
    );
    return asked && unique([...asked, ...unfinished.map(([namespace]) => namespace)]);
  }

  /** `serverNow` is the same moment as `now`, by the clock that outcomes go by. */
  record({ only, outcomes }: Pick<PassResult, "only" | "outcomes">, now: number, serverNow: number): void {
    const waitFor = (outcome: Outcome): number =>
      Math.min(
        (outcome.requeueAt ?? Infinity) - serverNow,
        isRolling(outcome) || isSoaking(outcome) ? followEvery : isWatched(outcome) ? watchEvery : Infinity,
      );
    const open = outcomes.filter(
      (outcome) => outcome.requeueAt !== undefined || bearsOnOthers(outcome) || isWatched(outcome),
    );
    const fresh = byNamespace(open, (some) => ({
      dueAt: now + Math.max(lowest(some.map(waitFor), Infinity), shortestWait),
      bearsOnOthers: some.some(bearsOnOthers),
      hasProof: some.some(isWatched),
      awaitsWave: some.some(({ cause }) => cause === "canary"),
    }));
    renew(this.#unfinished, only, fresh);
  }
}

function bearsOnOthers(outcome: Outcome): boolean {
  return isRolling(outcome) || isSoaking(outcome) || outcome.rollout === "failed" || isQueued(outcome);
}

function isWatched({ rollout }: Outcome): boolean {
  return rollout === "watching";
}
