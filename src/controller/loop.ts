import { once, setMaxListeners } from "node:events";
import type { Policy } from "../core/model/policy.ts";
import type { Context } from "../reconcile/context.ts";
import type { Coverage } from "../reconcile/coverage.ts";
import { pass } from "../reconcile/pass.ts";
import type { PassResult } from "../reconcile/result.ts";
import { shadowContext } from "../reconcile/shadow.ts";
import { shadowStrategy } from "../strategies/patch.ts";
import { minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { backoff, pause, Wakeup } from "../util/sleep.ts";
import { WorkQueue } from "./agenda.ts";
import type { Health } from "./health.ts";
import { Hints } from "./hints.ts";
import { startSchedule } from "./schedule.ts";
import { startWatches } from "./watches.ts";

export interface LoopSettings {
  schedule: string;
  watch: boolean;
  shadow?: boolean;
  /** Gives the policy with the present rules, where a file holds some. */
  policyNow?: () => Promise<Policy>;
  health: Health;
  onPass: (result: PassResult) => void;
  onFailure: () => void;
}

const maxBackoff = 30 * second;
/** The pause after each pass. Without it, a busy loop would starve hooks and other replicas of the Lease. */
const leaseGap = { share: 1 / 4, maxMs: 300 };

/** Makes passes, one at a time, until the context's signal aborts. No failure ends it. */
export async function runLoop(given: Context, settings: LoopSettings): Promise<void> {
  const { signal, log, api, dryRun, policy } = given;
  const { health } = settings;
  const [queue, hints, wakeup] = [new WorkQueue(), new Hints(given), new Wakeup()];
  const context: Context = {
    ...(settings.shadow ? shadowContext(given) : given),
    // A dry run cannot record when it first saw a change, so --settle might never end.
    policy: dryRun ? { ...policy, settle: 0 } : settings.shadow ? { ...policy, delegate: shadowStrategy } : policy,
    progress: () => health.beat(),
    onSnapshot: settings.watch ? hints.learn.bind(hints) : undefined,
  };
  const ask = (namespaces: Coverage): void => {
    queue.ask(namespaces);
    wakeup.wake();
  };
  let failures = 0;

  async function onePass(): Promise<void> {
    let taken: Coverage = [];
    // This runs once the Lease is held. The previous holder may have started rollouts for changes that the watches
    // have seen since, and the budget must count those.
    const choose = async (): Promise<Coverage> => {
      queue.ask(await hints.sift(performance.now()));
      return (taken = queue.take(performance.now()));
    };
    try {
      const result = await pass(context, choose);
      failures = 0;
      // A dry run restarts nothing, so its deferred workloads would be requeued for ever.
      if (!dryRun) queue.record(result, performance.now(), result.outcomes.length > 0 ? api.now() : 0);
      health.passed(result);
      settings.onPass(result);
      await pause(Math.min(result.seconds * second * leaseGap.share, leaseGap.maxMs), signal);
    } catch (error) {
      if (signal.aborted) return;
      log.error(`a pass failed, and will be tried again: ${messageOf(error)}`);
      queue.ask(taken);
      settings.onFailure();
      await pause(backoff(++failures, maxBackoff), signal);
    }
  }

  // Each watch adds a listener to the signal.
  setMaxListeners(0, signal);
  const stopped = once(signal, "abort").then(() => {
    log.info("stopping");
    wakeup.wake();
  });
  const stopSchedule = startSchedule(settings.schedule, log, () => ask(undefined));
  try {
    if (settings.watch) {
      const watching = startWatches(context, { onGap: ask, onHint: (hint) => (hints.add(hint), wakeup.wake()) });
      await Promise.race([watching, stopped]);
    }
    while (!signal.aborted) {
      health.beat();
      const now = performance.now();
      if (queue.dueAt() <= now) await onePass();
      else if (hints.dueAt() <= now) queue.ask(await hints.sift(now));
      else await wakeup.wait(Math.min(queue.dueAt() - now, hints.dueAt() - now, minute));
    }
  } finally {
    await stopSchedule();
  }
}
