import { pathOf } from "../core/model/workload.ts";
import { longestQueueWait } from "../core/pacing/budget.ts";
import { mostSettlePeriods } from "../core/pacing/timing.ts";
import type { Context } from "../pass/context.ts";
import { isQueued, isRolling, isSoaking, type PassOutcome, type PassResult } from "../pass/result.ts";
import { formatDuration, minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { unique } from "../util/lists.ts";
import { abridged, counted } from "../util/text.ts";
import { Driver } from "./driver.ts";
import { RunSoFar } from "./run-so-far.ts";

export interface WaitOptions {
  /** With `--wait`: for how long it goes on while nothing moves. */
  timeout?: number;
  /** Make one pass and no more, since a second would find the same. */
  isSingle?: boolean;
  mayWatch: boolean;
  /** Is told of each pass as it ends. */
  onPass?: (result: PassResult) => void;
}

/** What a command that ran one or more passes has to report. */
export type Run = Pick<PassResult, "outcomes" | "errors">;

/** In between, passes cover only the namespaces that have a rollout or a pending restart. */
const wholeScopeEvery = minute;

/** From this many workloads on, watching them costs less than reading them for every pass. */
const worthWatching = 50;

/**
 * Runs a pass, and more while a source is settling or, with `--wait`, while rollouts and their queue last.
 * The Lease is free in between.
 */
export async function passUntilDone(
  context: Context,
  { timeout, isSingle, mayWatch, onPass }: WaitOptions,
): Promise<Run> {
  const { policy, signal } = context;
  const waits = timeout !== undefined && !isSingle;
  const driver = new Driver(context, { follows: !isSingle });
  const run = new RunSoFar();
  const errors: string[] = [];
  const started = performance.now();
  let tickAt = started + wholeScopeEvery;

  try {
    for (;;) {
      // A source that is never quiet must not keep a plain run for ever.
      const waitedEnough = !waits && performance.now() - started >= mostSettlePeriods * policy.settle;
      const result = await driver.pass(waitedEnough ? { ...policy, settle: 0 } : policy);
      errors.push(...result.errors);
      run.add(result.outcomes);
      onPass?.(result);

      // A plain run stays for one reading of each check that is due, so that a CronJob moves a soak on.
      const unread = result.probes.filter(({ isFirst, dueAt }) => isFirst && dueAt <= context.api.now());
      const isUnread = ({ uid }: PassOutcome): boolean => unread.some(({ workload }) => workload.uid === uid);
      const pending = waits
        ? awaited(result.outcomes)
        : result.outcomes.filter((each) => isSettling(each) || isReloading(each) || isUnread(each));
      if (pending.length === 0 || isSingle) break;
      const left = waits ? run.movedAt + timeout - performance.now() : Infinity;
      if (left <= 0 && !run.isSoaking) {
        errors.push(`--timeout ${formatDuration(timeout!)} ran out while waiting for ${abridged(pending.map(pathOf))}`);
        break;
      }

      context.progress(describe(pending));
      if (waits && mayWatch && !driver.isWatching && result.outcomes.length >= worthWatching)
        await driver.watch(() => undefined);
      // A queue sets its own pace. Without one, the user is waiting to see the last rollout end.
      const longest = !waits || pending.some(({ cause }) => cause === "budget") ? longestQueueWait : second;
      await driver.untilDue(run.isSoaking ? longest : Math.min(longest, left));
      signal.throwIfAborted();
      // The run ends with the first pass that finds nothing pending, so none may leave any of it out.
      driver.cover(pending.map(({ namespace }) => namespace));
      if (performance.now() >= tickAt) {
        driver.tick();
        tickAt = performance.now() + wholeScopeEvery;
      }
    }
  } catch (error) {
    // What earlier passes did still has to be reported.
    if (run.outcomes.length === 0) throw error;
    errors.push(signal.aborted ? "stopped before the work was done" : messageOf(error));
  } finally {
    driver.close();
  }
  return { outcomes: run.outcomes, errors: unique([...errors, ...(waits ? run.failures(policy) : [])]) };
}

/** A canary or predecessor that only a person can free is not worth waiting for. */
function awaited(outcomes: PassOutcome[]): PassOutcome[] {
  const isStuck = outcomes.some(
    ({ cause, rollout }) => (cause === "stuck-pod" && rollout === "held") || cause === "check-unknown",
  );
  const pending = outcomes.filter((each) => isQueued(each) || isRolling(each) || isSoaking(each));
  return isStuck && pending.every(({ cause }) => ["canary", "stalled", "stage", "after"].includes(cause))
    ? []
    : pending;
}

/** No controller carries a reload on, so even a plain run stays until it is over. */
function isReloading(outcome: PassOutcome): boolean {
  return outcome.cause === "reloading" && isRolling(outcome);
}

function isSettling({ cause }: PassOutcome): boolean {
  return cause === "settling";
}

function describe(pending: PassOutcome[]): string {
  const rolling = pending.filter(isRolling);
  if (pending.every(isSettling)) return `waiting for the config of ${counted(pending.length, "workload")} to settle`;
  const soaking = pending.filter(isSoaking).length;
  const waiting = pending.length - rolling.length - soaking;
  return `${counted(rolling.length, "rollout")} in flight, ${soaking > 0 ? `${soaking} soaking, ` : ""}${waiting} waiting`;
}
