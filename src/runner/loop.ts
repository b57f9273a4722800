import type { Policy } from "../core/model/policy.ts";
import type { Context } from "../pass/context.ts";
import type { Coverage } from "../pass/coverage.ts";
import { previewPass } from "../pass/pass.ts";
import { residentPass } from "./resident-pass.ts";
import { ResidentProcess } from "./resident.ts";
import type { PassResult } from "../pass/result.ts";
import { shadowing } from "./shadow.ts";
import { HistoryWriter } from "../state/history.ts";
import { minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { backoff, pause, Wakeup } from "../util/sleep.ts";
import type { Health } from "./health.ts";
import { becomeLeader } from "./leader.ts";
import { startSchedule } from "./schedule.ts";
import { Triggers } from "./triggers.ts";
import { WorkQueue } from "./work-queue.ts";

export interface LoopSettings {
  schedule: string;
  watch: boolean;
  /** How often the cache is read again from the API server. 0 is never. */
  resync: number;
  shadow?: boolean;
  /** Gives the policy with the present rules, where a file holds some. */
  policyNow?: () => Promise<Policy>;
  health: Health;
  observer: LoopObserver;
}

export interface LoopObserver {
  passed(result: PassResult, queueDepth: number): void;
  failed(): void;
  repaired(resource: string, count: number): void;
  /** This replica has stopped making passes, so what it last reported no longer holds. */
  steppedDown(): void;
}

const maxBackoff = 30 * second;
/** The pause after each pass. Without it, a busy loop would starve hooks and other replicas of the Lease. */
const leaseGap = { share: 1 / 4, maxMs: 300 };
const rulesCheckEvery = 2 * second;
/** The history is one large object, so a busy loop writes it in batches. A stamp keeps what a kill would lose. */
const historyEvery = 10 * second;

/** Makes passes, one at a time, until the context's signal aborts. No failure ends it. */
export async function runLoop(given: Context, settings: LoopSettings): Promise<void> {
  const { api, signal, log, dryRun, stateNamespace, warnOnce } = given;
  const { health, observer } = settings;
  const history = new HistoryWriter(api, stateNamespace, warnOnce);
  const flushing = setInterval(() => void history.flush(), historyEvery);
  const base: Context = {
    ...given,
    shadow: settings.shadow,
    progress: () => health.beat(),
    recordHistory: (entries) => Promise.resolve(dryRun ? undefined : history.add(entries)),
  };
  const shadowed = settings.shadow ? shadowing(base) : undefined;
  signal.addEventListener("abort", () => log.info("stopping"));

  for (let failures = 0; !signal.aborted;) {
    try {
      const term = await becomeLeader(base, standBy(base, health));
      try {
        while (!term.signal.aborted) await new Leader({ ...base, signal: term.signal }, settings, shadowed).run();
      } finally {
        await history.flush();
        await term.end();
      }
      if (!signal.aborted) observer.steppedDown();
      failures = 0;
    } catch (error) {
      if (signal.aborted) break;
      log.error(`the loop failed, and will be started again: ${messageOf(error)}`);
      observer.failed();
      health.beat();
      await pause(backoff(++failures, maxBackoff), signal);
    }
  }
  clearInterval(flushing);
}

/** A replica that waits is ready once it has shown that it could make a pass, so that a broken upgrade stops there. */
function standBy(context: Context, health: Health): () => void {
  let check: Promise<void> | undefined;
  return () => {
    health.beat();
    if (health.isReady()) return;
    check ??= previewPass(context)
      .then(
        (result) => health.passed(result),
        () => undefined,
      )
      .then(() => pause(5 * second, context.signal))
      .finally(() => (check = undefined));
  };
}

/** The passes under one set of rules. The cache holds objects as those rules read them, so new rules get a new one. */
class Leader {
  readonly #queue = new WorkQueue();
  readonly #wakeup = new Wakeup();
  readonly #triggers: Triggers;
  #isTick = true;
  #failures = 0;

  constructor(
    private readonly given: Context,
    private readonly settings: LoopSettings,
    private readonly shadowed: ((context: Context) => Context) | undefined,
  ) {
    this.#triggers = new Triggers(
      this.#queue,
      () => this.#wakeup.wake(),
      (resource, count) => settings.observer.repaired(resource, count),
    );
  }

  async run(): Promise<void> {
    const { signal, log, dryRun } = this.given;
    const { schedule, watch, resync, health, policyNow } = this.settings;
    const rules = (await policyNow?.()) ?? this.given.policy;
    // A dry run cannot record when it first saw a change, so --settle might never end.
    const plain = { ...this.given, policy: dryRun ? { ...rules, settle: 0 } : rules };
    const watches = new AbortController();
    const stop = (): void => (watches.abort(), this.#wakeup.wake());
    signal.addEventListener("abort", stop);
    const resident = watch ? new ResidentProcess({ ...plain, signal: watches.signal }, this.#triggers) : undefined;
    const cached = resident?.contextOf(plain) ?? plain;
    const context = this.shadowed?.(cached) ?? cached;
    const stopSchedule = startSchedule(schedule, log, () => this.#tick());

    try {
      await resident?.cache.started();
      let [resyncAt, rulesCheckAt] = [performance.now() + (resync || Infinity), policyNow ? 0 : Infinity];
      while (!signal.aborted) {
        health.beat();
        const now = performance.now();
        if (rulesCheckAt <= now) {
          if ((await policyNow!()).central?.text !== rules.central?.text) return;
          rulesCheckAt = now + rulesCheckEvery;
        } else if (resyncAt <= now) {
          await resident?.cache.resync();
          resyncAt = performance.now() + resync;
          this.#tick();
        } else if (this.#queue.dueAt() <= now) await this.#passOnce(context);
        else await this.#wakeup.wait(Math.min(this.#queue.dueAt(), resyncAt, rulesCheckAt, now + minute) - now);
      }
    } finally {
      signal.removeEventListener("abort", stop);
      watches.abort();
      await stopSchedule();
    }
  }

  #tick(): void {
    this.#isTick = true;
    this.#triggers.onGap();
  }

  async #passOnce(context: Context): Promise<void> {
    const { signal, log, api, dryRun } = context;
    const { health, observer } = this.settings;
    const queue = this.#queue;
    const [isTick, edited] = [this.#isTick, this.#triggers.takeEager()];
    this.#isTick = false;
    let taken: Coverage = [];
    // This runs once the Lease is held. The previous holder may have started rollouts for changes that the watches
    // have seen since, and the budget must count those.
    const choose = (): Coverage => {
      queue.ask(taken);
      return (taken = queue.take(performance.now()));
    };

    try {
      const result = await residentPass(context, choose, { judgesAll: isTick, edited });
      this.#failures = 0;
      // A dry run restarts nothing, so its deferred workloads would be requeued for ever.
      if (!dryRun) queue.record(result, performance.now(), result.outcomes.length > 0 ? api.now() : 0);
      this.#triggers.passTook(isTick ? 0 : result.seconds * second);
      health.passed(result);
      observer.passed(result, queue.depth);
      if (!result.tentative) await pause(Math.min(result.seconds * second * leaseGap.share, leaseGap.maxMs), signal);
    } catch (error) {
      if (signal.aborted) return;
      log.error(`a pass failed, and will be tried again: ${messageOf(error)}`);
      queue.ask(taken);
      this.#isTick = true;
      observer.failed();
      await pause(backoff(++this.#failures, maxBackoff), signal);
    }
  }
}
