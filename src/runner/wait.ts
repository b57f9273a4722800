import { setTimeout as sleep } from "node:timers/promises";
import { type Policy, provesRollouts } from "../core/model/policy.ts";
import { pathOf } from "../core/model/workload.ts";
import { longestQueueWait } from "../core/pacing/budget.ts";
import { mostSettlePeriods } from "../core/pacing/timing.ts";
import type { CacheListener } from "../observe/cache/events.ts";
import { formatDuration, minute, second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { unique } from "../util/lists.ts";
import { abridged, counted } from "../util/text.ts";
import type { Context } from "../pass/context.ts";
import { residentPass } from "./resident-pass.ts";
import { isQueued, isRolling, isSoaking, type PassOutcome, type PassResult } from "../pass/result.ts";

export interface WaitOptions {
  /** With `--wait`, for how long. */
  timeout?: number;
  /** Which of the two the user did not ask for. A `--timeout` that was long enough without them must still be. */
  byDefault?: { canary: boolean; soak: boolean };
  /** Is told of each pass as it ends. */
  onPass?: (result: PassResult) => Promise<void> | void;
}

/** What a command that ran one or more passes has to report. */
export type Run = Pick<PassResult, "outcomes" | "errors">;

/** In between, passes cover only the namespaces that have a rollout or a pending restart. */
const wholeScopeEvery = minute;
const shortestPause = 50;
/** From this many workloads on, watching them costs less than reading them for every pass. */
const worthWatching = 50;
const ignore = (): void => undefined;
/** `--wait` sets its own pace. */
const noListener: CacheListener = {
  onSourceChange: ignore,
  onUnknownChange: ignore,
  onWorkloadChange: ignore,
  onProgress: ignore,
  onGap: ignore,
  onRepaired: ignore,
};

/**
 * Runs a pass, and more while a source is settling or, with `--wait`, while rollouts and their queue last.
 * The Lease is free in between.
 */
export async function passUntilDone(given: Context, { timeout, byDefault, onPass }: WaitOptions = {}): Promise<Run> {
  const { policy, dryRun, signal, api } = given;
  const watches = new AbortController();
  let context = given;
  const waiting = timeout !== undefined && !dryRun;
  const started = performance.now();
  const merged = new Map<string, PassOutcome>();
  const errors: string[] = [];
  const deadline = new Deadline(timeout ?? Infinity, byDefault);
  const restarted = new Set<string>();
  let wholeScopeAt = started;
  let only: string[] | undefined;

  try {
    for (;;) {
      // A real run would wait for quiet and then restart, and that is what a dry run should show.
      const waitedEnough = dryRun || (!waiting && performance.now() - started >= mostSettlePeriods * policy.settle);
      const result = await residentPass(
        waitedEnough ? { ...context, policy: { ...policy, settle: 0 } } : context,
        () => only,
        { judgesAll: !only, edited: [] },
      );
      errors.push(...result.errors);
      deadline.passed(result.outcomes, merged);
      for (const each of result.outcomes) {
        if (each.rollout !== undefined) restarted.add(pathOf(each));
        merged.set(pathOf(each), mergeOutcomes(merged.get(pathOf(each)), each));
      }
      await onPass?.(result);

      const pending = waiting
        ? awaited(result.outcomes)
        : result.outcomes.filter((each) => isSettling(each) || (!dryRun && isReloading(each)));
      if (pending.length === 0) break;
      if (waiting && deadline.left() <= 0) {
        errors.push(`--timeout ${formatDuration(timeout)} ran out while waiting for ${abridged(pending.map(pathOf))}`);
        break;
      }

      context.progress(describe(pending));
      if (waiting && !context.resident && result.outcomes.length >= worthWatching) {
        const { ResidentProcess } = await import("./resident.ts");
        const resident = new ResidentProcess(
          { ...given, signal: watches.signal, warnOnce: () => undefined },
          noListener,
        );
        await resident.cache.started();
        context = resident.contextOf(given);
      }
      const untilDue = (result.requeueAt ?? Infinity) - api.now();
      const longest = waiting ? Math.min(pollInterval(pending), deadline.left()) : minute;
      await sleep(Math.max(Math.min(untilDue, longest), shortestPause), undefined, { signal });
      only = performance.now() - wholeScopeAt < wholeScopeEvery ? result.busy : undefined;
      if (!only) wholeScopeAt = performance.now();
    }
  } catch (error) {
    // What earlier passes did still has to be reported.
    if (merged.size === 0) throw error;
    errors.push(signal.aborted ? "stopped before the work was done" : messageOf(error));
  } finally {
    watches.abort();
  }

  const outcomes = [...merged.values()];
  const failures = waiting
    ? outcomes.flatMap((each) => failureOf(each, restarted.has(pathOf(each)), policy) ?? [])
    : [];
  return { outcomes, errors: unique([...errors, ...failures]) };
}

/** `--timeout`, less the time that a default canary and soak add. */
class Deadline {
  #at: number;
  #lastPass = performance.now();
  #wasSoaking = false;

  constructor(
    private readonly timeout: number,
    private readonly byDefault: WaitOptions["byDefault"],
  ) {
    this.#at = performance.now() + timeout;
  }

  left(): number {
    // The last pass of a soak may come a moment after the deadline.
    return this.#wasSoaking ? Infinity : this.#at - performance.now();
  }

  passed(outcomes: PassOutcome[], earlier: Map<string, PassOutcome>): void {
    const now = performance.now();
    if (this.#wasSoaking) this.#at += now - this.#lastPass;
    this.#lastPass = now;
    // A soak has a `requeueAt` until its time is up. After that it waits for a pod, which the timeout does count.
    this.#wasSoaking =
      this.byDefault?.soak === true && outcomes.some((each) => isSoaking(each) && each.requeueAt !== undefined);

    // Rollouts that would have run side by side now run one wave after another, so each wave gets the whole timeout.
    const startsWave = outcomes.some(
      (each) => each.rollout !== undefined && each.cause !== "canary" && earlier.get(pathOf(each))?.cause === "canary",
    );
    if (this.byDefault?.canary && startsWave) this.#at = Math.max(this.#at, now + this.timeout);
  }
}

/** A canary or predecessor that only a person can free is not worth waiting for. */
function awaited(outcomes: PassOutcome[]): PassOutcome[] {
  const isStuck = outcomes.some(({ cause, rollout }) => cause === "stuck-pod" && rollout === "held");
  const pending = outcomes.filter((each) => isQueued(each) || isRolling(each) || isSoaking(each));
  return isStuck && pending.every(({ cause }) => cause === "canary" || cause === "after") ? [] : pending;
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
    reason: wentWrong ? `${earlier.reason}; ${later.reason}` : earlier.reason,
  };
}

/** A rollout that ran out of time before this run began is `stale`, and does not fail the run. */
function failureOf(outcome: PassOutcome, wasRolling: boolean, policy: Policy): string | undefined {
  const path = pathOf(outcome);
  if (outcome.rollout === "failed")
    return `the rollout of ${path} failed${outcome.failing ? `: ${outcome.failing.how}` : ""}`;
  if (wasRolling && isUndelivered(outcome)) return `the new config did not reach the pods of ${path}`;
  if (outcome.cause === "halted" && provesRollouts(policy))
    return `${abridged(outcome.changed)} is halted in ${outcome.namespace}`;
  const isOurs = ["restarted", "committed"].includes(outcome.outcome) || outcome.cause === "synced";
  return isOurs && outcome.rollout === "timed-out" ? `the rollout of ${path} passed --rollout-timeout` : undefined;
}

function isUndelivered({ cause }: PassOutcome): boolean {
  return cause === "stuck-pod" || cause === "cached" || cause === "not-reloaded" || cause === "not-restarted";
}

/** No controller carries a reload on, so even a plain run stays until it is over. */
function isReloading(outcome: PassOutcome): boolean {
  return outcome.cause === "reloading" && isRolling(outcome);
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
  const soaking = pending.filter(isSoaking).length;
  const waiting = pending.length - rolling.length - soaking;
  return `${counted(rolling.length, "rollout")} in flight, ${soaking > 0 ? `${soaking} soaking, ` : ""}${waiting} waiting`;
}
