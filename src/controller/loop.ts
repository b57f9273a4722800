import { once, setMaxListeners } from "node:events";
import type { Context } from "../reconcile/context.ts";
import type { Coverage } from "../reconcile/coverage.ts";
import { pass } from "../reconcile/pass.ts";
import type { PassResult } from "../reconcile/result.ts";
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
  health: Health;
  onPass: (result: PassResult) => void;
  onFailure: () => void;
}

const longestBackoff = 30 * second;
/** The Lease is left free for a part of the time, or a busy loop would keep hooks and other replicas from it. */
const rest = { share: 1 / 4, longest: 300 };

/** Makes passes, one at a time, until the context's signal aborts. No failure ends it. */
export async function runLoop(given: Context, settings: LoopSettings): Promise<void> {
  const { signal, log, api, dryRun, policy } = given;
  const { health } = settings;
  const [agenda, hints, bell] = [new WorkQueue(), new Hints(given), new Wakeup()];
  const context: Context = {
    ...given,
    // A dry run cannot note when it first saw a change, so it might wait for quiet for ever.
    policy: dryRun ? { ...policy, settle: 0 } : policy,
    progress: () => health.beat(),
    onSnapshot: settings.watch ? hints.learn.bind(hints) : undefined,
  };
  const ask = (namespaces: Coverage): void => {
    agenda.ask(namespaces);
    bell.ring();
  };
  let failures = 0;

  async function onePass(): Promise<void> {
    let taken: Coverage = [];
    // Whoever had the Lease meanwhile may have started rollouts, for writes that the watches have seen by now.
    const choose = async (): Promise<Coverage> => {
      agenda.ask(await hints.sift(performance.now()));
      return (taken = agenda.take(performance.now()));
    };
    try {
      const result = await pass(context, choose);
      failures = 0;
      // A dry run's queue never moves.
      if (!dryRun) agenda.record(result, performance.now(), result.outcomes.length > 0 ? api.now() : 0);
      health.passed(result);
      settings.onPass(result);
      await pause(Math.min(result.seconds * second * rest.share, rest.longest), signal);
    } catch (error) {
      if (signal.aborted) return;
      log.error(`a pass failed, and will be tried again: ${messageOf(error)}`);
      agenda.ask(taken);
      settings.onFailure();
      await pause(backoff(++failures, longestBackoff), signal);
    }
  }

  // Each watch listens to it.
  setMaxListeners(0, signal);
  const stopped = once(signal, "abort").then(() => {
    log.info("stopping");
    bell.ring();
  });
  const stopSchedule = startSchedule(settings.schedule, log, () => ask(undefined));
  try {
    if (settings.watch) {
      const watching = startWatches(context, { onGap: ask, onHint: (hint) => (hints.add(hint), bell.ring()) });
      await Promise.race([watching, stopped]);
    }
    while (!signal.aborted) {
      health.beat();
      const now = performance.now();
      if (agenda.dueAt() <= now) await onePass();
      else if (hints.dueAt() <= now) agenda.ask(await hints.sift(now));
      else await bell.wait(Math.min(agenda.dueAt() - now, hints.dueAt() - now, minute));
    }
  } finally {
    await stopSchedule();
  }
}
