import { setTimeout as sleep } from "node:timers/promises";
import type { Outcome } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import { longestQueueWait, queued } from "../core/pacing/budget.ts";
import { mostSettlePeriods } from "../core/pacing/not-before.ts";
import { formatDuration, minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { unique } from "../util/lists.ts";
import { abridged, counted } from "../util/text.ts";
import type { Context } from "./context.ts";
import { pass } from "./pass.ts";
import type { PassResult } from "./result.ts";
import { brokenRollouts, isQueued, isRolling, isSettling, retold } from "./story.ts";

export interface Repeat {
  /** With `--wait`, for how long. */
  timeout?: number;
  /** Told of each pass as it ends. */
  onPass?: (result: PassResult) => Promise<void> | void;
}

/** What a command that ran one or more passes has to report. */
export type Run = Pick<PassResult, "outcomes" | "errors">;

/** In between, passes cover only the namespaces that have something going on. */
const wholeScopeEvery = minute;
const shortestPause = 50;

/**
 * Runs a pass, and more while a source is settling or, with `--wait`, while rollouts and their queue last.
 * The Lease is free in between.
 */
export async function passUntilDone(context: Context, { timeout, onPass }: Repeat = {}): Promise<Run> {
  const { policy, dryRun, signal, api } = context;
  const waiting = timeout !== undefined && !dryRun;
  const started = performance.now();
  const story = new Map<string, Outcome>();
  const errors: string[] = [];
  let wholeScopeAt = started;
  let only: string[] | undefined;

  try {
    for (;;) {
      // A real pass would wait for quiet and then restart, and that is what a preview should say.
      const waitedEnough = dryRun || (!waiting && performance.now() - started >= mostSettlePeriods * policy.settle);
      const result = await pass(waitedEnough ? { ...context, policy: { ...policy, settle: 0 } } : context, only);
      errors.push(...result.errors);
      for (const outcome of result.outcomes) story.set(pathOf(outcome), retold(story.get(pathOf(outcome)), outcome));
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
      const longest = waiting ? Math.min(followEvery(pending), started + timeout - performance.now()) : minute;
      await sleep(Math.max(Math.min(untilDue, longest), shortestPause), undefined, { signal });
      only = performance.now() - wholeScopeAt < wholeScopeEvery ? result.busy : undefined;
      if (!only) wholeScopeAt = performance.now();
    }
  } catch (error) {
    // What earlier passes did still has to be reported.
    if (story.size === 0) throw error;
    errors.push(signal.aborted ? "stopped before the work was done" : messageOf(error));
  }

  const outcomes = [...story.values()];
  return { outcomes, errors: unique([...errors, ...(waiting ? brokenRollouts(outcomes) : [])]) };
}

/** A queue sets its own pace. Without one, the end of the last rollout is what the user is waiting to see. */
function followEvery(pending: Outcome[]): number {
  return pending.some(({ cause }) => cause === queued) ? longestQueueWait : second;
}

function describe(pending: Outcome[]): string {
  const rolling = pending.filter(isRolling);
  if (pending.every(isSettling)) return `waiting for the config of ${counted(pending.length, "workload")} to settle`;
  return `${counted(rolling.length, "rollout")} in flight, ${pending.length - rolling.length} waiting`;
}
