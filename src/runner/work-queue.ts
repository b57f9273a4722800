import { unchanged } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import { consumerPath } from "../core/pacing/promotions.ts";
import { byNamespace, type Coverage, renew } from "../pass/coverage.ts";
import { isQueued, isSoaking, type PassOutcome, type PassResult } from "../pass/result.ts";
import { minute, second } from "../util/duration.ts";
import { lowest, unique } from "../util/lists.ts";
import { backoff } from "../util/sleep.ts";

/** With nobody queued behind it, a rollout is followed only to tell how it ends. */
export const followEvery = 5 * second;
/** A rollout that has passed its soak is checked for a late crash this often. */
const watchEvery = 15 * second;
const shortestWait = 50;
const longestRetry = minute;

type Recorded = Pick<PassResult, "only" | "outcomes" | "promotions" | "arePromotionsKept">;

interface Unfinished {
  dueAt: number;
  /** A pass that left this namespace out could overspend the budget, jump the queue or miss a halt. */
  bearsOnOthers: boolean;
}

/** What the next pass has to cover, and when. Times are on the monotonic clock. */
export class WorkQueue {
  /** `undefined` is the whole scope, which is where a loop starts. */
  #asked: Set<string> | undefined;
  /** The times at which each namespace has been asked for, earliest first. */
  readonly #askedAt = new Map<string, number[]>();
  readonly #unfinished = new Map<string, Unfinished>();
  /** The namespaces with a workload that is anything but plainly current. */
  readonly #active = new Map<string, true>();
  /** How many passes in a row have had a failed workload, by namespace. */
  readonly #failures = new Map<string, number>();

  /** How many namespaces wait for a pass. */
  get depth(): number {
    return new Set([...(this.#asked ?? []), ...this.#askedAt.keys(), ...this.#unfinished.keys()]).size;
  }

  isActive(namespace: string): boolean {
    return this.#active.has(namespace);
  }

  askAt(namespace: string, time: number): void {
    const times = this.#askedAt.get(namespace) ?? [];
    // A pass that is due a little sooner covers this request too.
    if (!times.some((other) => other <= time && time - other < second)) {
      this.#askedAt.set(
        namespace,
        [...times, time].sort((a, b) => a - b),
      );
    }
  }

  ask(namespaces: Coverage): void {
    if (!namespaces) this.#asked = undefined;
    for (const namespace of namespaces ?? []) this.#asked?.add(namespace);
  }

  dueAt(): number {
    if (this.#asked?.size !== 0) return -Infinity;
    const times = [...this.#unfinished.values()].map(({ dueAt }) => dueAt);
    return lowest([...times, ...[...this.#askedAt.values()].map(([first]) => first!)], Infinity);
  }

  /** A pass that fails has to `ask` for these again. */
  take(now: number): Coverage {
    for (const [namespace, times] of this.#askedAt) {
      if (times[0]! <= now) this.ask([namespace]);
      const later = times.filter((time) => time > now);
      if (later.length > 0) this.#askedAt.set(namespace, later);
      else this.#askedAt.delete(namespace);
    }
    const asked = this.#asked;
    this.#asked = new Set();
    const unfinished = [...this.#unfinished].filter(([, { dueAt, bearsOnOthers }]) => bearsOnOthers || dueAt <= now);
    return asked && unique([...asked, ...unfinished.map(([namespace]) => namespace)]);
  }

  /** `serverNow` is the same moment as `now`, by the clock that outcomes go by. */
  record(result: Recorded, now: number, serverNow: number): void {
    const { only, outcomes, promotions, arePromotionsKept } = result;
    const onRecord = new Set(
      arePromotionsKept ? promotions.flatMap(({ consumers }) => consumers.map(consumerPath)) : [],
    );
    // A soak takes no place in the budget, and others see its place in a wave in the state.
    const bearsOnOthers = (outcome: PassOutcome): boolean =>
      isQueued(outcome) ||
      outcome.rollout === "failed" ||
      (isMoving(outcome) && !(isSoaking(outcome) && onRecord.has(pathOf(outcome))));
    // Rollouts are followed on a common beat, so that one pass serves them all.
    const untilBeat = (period: number): number => period - (now % period);
    const waitFor = (outcome: PassOutcome): number =>
      Math.min(
        (outcome.requeueAt ?? Infinity) - serverNow,
        isMoving(outcome) ? untilBeat(followEvery) : isWatched(outcome) ? untilBeat(watchEvery) : Infinity,
      );
    const open = outcomes.filter(
      (outcome) => outcome.requeueAt !== undefined || bearsOnOthers(outcome) || isMoving(outcome) || isWatched(outcome),
    );
    const fresh = byNamespace(open, (some) => ({
      dueAt: now + Math.max(lowest(some.map(waitFor), Infinity), shortestWait),
      bearsOnOthers: some.some(bearsOnOthers),
    }));
    renew(this.#unfinished, only, fresh);
    renew(
      this.#active,
      only,
      byNamespace(
        outcomes.filter(({ cause }) => cause !== unchanged),
        () => true as const,
      ),
    );

    const failed = unique(outcomes.filter(({ outcome }) => outcome === "failed").map(({ namespace }) => namespace));
    const counts = failed.map((namespace): [string, number] => [namespace, (this.#failures.get(namespace) ?? 0) + 1]);
    renew(this.#failures, only, counts);
    for (const [namespace, count] of counts) {
      const dueAt = now + backoff(count, longestRetry);
      const earlier = this.#unfinished.get(namespace) ?? {
        dueAt,
        bearsOnOthers: false,
      };
      this.#unfinished.set(namespace, { ...earlier, dueAt: Math.min(dueAt, earlier.dueAt) });
    }
  }
}

function isMoving({ rollout, deploy }: PassOutcome): boolean {
  return ["rolling", "soaking"].includes(rollout ?? deploy ?? "");
}

function isWatched({ rollout, deploy }: PassOutcome): boolean {
  return (rollout ?? deploy) === "watching";
}
