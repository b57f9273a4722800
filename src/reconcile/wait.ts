import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../core/model/workload.ts";
import { longestQueueWait } from "../core/pacing/budget.ts";
import { mostSettlePeriods } from "../core/pacing/timing.ts";
import { formatDuration, minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { unique } from "../util/lists.ts";
import { abridged, counted } from "../util/text.ts";
import type { Context } from "./context.ts";
import { pass } from "./pass.ts";
import { isQueued, isRolling, type PassOutcome, type PassResult } from "./result.ts";

export interface WaitOptions {
  /** With `--wait`, for how long. */
  timeout?: number;
  /** Is told of each pass as it ends. */
  onPass?: (result: PassResult) => Promise<void> | void;
}

/** What a command that ran one or more passes has to report. */
export type Run = Pick<PassResult, "outcomes" | "errors">;

/** In between, passes cover only the namespaces that have a rollout or a pending restart. */
const wholeScopeEvery = minute;
const shortestPause = 50;

/**
 * Runs a pass, and more while a source is settling or, with `--wait`, while rollouts and their queue last.
 * The Lease is free in between.
 */
export async function passUntilDone(context: Context, { timeout, onPass }: WaitOptions = {}): Promise<Run> {
  const { policy, dryRun, signal, api } = context;
  const waiting = timeout !== undefined && !dryRun;
  const started = performance.now();
  const merged = new Map<string, PassOutcome>();
  const errors: string[] = [];
  let wholeScopeAt = started;
  let only: string[] | undefined;

  try {
    for (;;) {
      // A real run would wait for quiet and then restart, and that is what a dry run should show.
      const waitedEnough = dryRun || (!waiting && performance.now() - started >= mostSettlePeriods * policy.settle);
      const result = await pass(waitedEnough ? { ...context, policy: { ...policy, settle: 0 } } : context, only);
      errors.push(...result.errors);
      for (const each of result.outcomes) merged.set(pathOf(each), mergeOutcomes(merged.get(pathOf(each)), each));
      await onPass?.(result);

      const pending = result.outcomes.filter((each) =>
        waiting ? isQueued(each) || isRolling(each) : isSettling(each),
      );
      if (pending.length === 0) break;
      if (waiting && performance.now() - started >= timeout) {
        errors.push(`--timeout ${formatDuration(timeout)} ran out while waiting for ${abridged(pending.map(pathOf))}`);
        break;
      }

      context.progress(describe(pending));
      const untilDue = (result.requeueAt ?? Infinity) - api.now();
      const longest = waiting ? Math.min(pollInterval(pending), started + timeout - performance.now()) : minute;
      await sleep(Math.max(Math.min(untilDue, longest), shortestPause), undefined, { signal });
      only = performance.now() - wholeScopeAt < wholeScopeEvery ? result.busy : undefined;
      if (!only) wholeScopeAt = performance.now();
    }
  } catch (error) {
    // What earlier passes did still has to be reported.
    if (merged.size === 0) throw error;
    errors.push(signal.aborted ? "stopped before the work was done" : messageOf(error));
  }

  const outcomes = [...merged.values()];
  return { outcomes, errors: unique([...errors, ...(waiting ? failedRollouts(outcomes) : [])]) };
}

/** A workload that was restarted, and is current by the last pass, is reported as restarted. */
function mergeOutcomes(earlier: PassOutcome | undefined, later: PassOutcome): PassOutcome {
  const acted = earlier && ["restarted", "committed", "notified", "restamped", "adopted"].includes(earlier.outcome);
  const followsUp =
    later.outcome === "current" ||
    (later.outcome === "stale" && later.rollout !== undefined) ||
    (earlier?.outcome === "committed" && ["awaiting-sync", "synced"].includes(later.cause));
  if (!acted || !followsUp) return later;
  const wentWrong = later.rollout !== earlier.rollout && (later.rollout === "failed" || later.rollout === "timed-out");
  return {
    ...earlier,
    rollout: later.rollout,
    reason: wentWrong ? `${earlier.reason}; ${later.reason}` : earlier.reason,
  };
}

/** A rollout that ran out of time before this run began is `stale`, and does not fail the run. */
function failedRollouts(outcomes: PassOutcome[]): string[] {
  return outcomes.flatMap((outcome) => {
    if (outcome.rollout === "failed") return [`the rollout of ${pathOf(outcome)} failed`];
    const isOurs = ["restarted", "committed"].includes(outcome.outcome) || outcome.cause === "synced";
    return isOurs && outcome.rollout === "timed-out"
      ? [`the rollout of ${pathOf(outcome)} passed --rollout-timeout`]
      : [];
  });
}

function isSettling({ cause }: PassOutcome): boolean {
  return cause === "settling";
}

/** A queue sets its own pace through `requeueAt`. Without one, the user is waiting to see the last rollout end. */
function pollInterval(pending: PassOutcome[]): number {
  return pending.some(({ cause }) => cause === "budget") ? longestQueueWait : second;
}

function describe(pending: PassOutcome[]): string {
  const rolling = pending.filter(isRolling);
  if (pending.every(isSettling)) return `waiting for the config of ${counted(pending.length, "workload")} to settle`;
  return `${counted(rolling.length, "rollout")} in flight, ${pending.length - rolling.length} waiting`;
}
