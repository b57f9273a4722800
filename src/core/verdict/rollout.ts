import type { Cause, Stall, VerdictData } from "../model/causes.ts";
import { type Change, namesOf, type SourceList } from "../model/change.ts";
import type { RolloutFailure, RolloutPhase } from "../model/outcome.ts";
import { rollsByItself } from "../model/strategy.ts";
import type { Pod } from "../model/workload.ts";
import { type Dependency, isWaived } from "../selection/dependencies.ts";
import { rolloutOf, staleAmong, stalePodsOf, type Stamp, type StartedRollout } from "../stamp/state.ts";
import { type ActiveRollout, nothingChanged } from "./decision.ts";
import { podsOfNewest, type VerdictInput } from "./input.ts";
import { afterEvents, type StampEvent } from "./transition.ts";

export type RolloutInput = Pick<
  VerdictInput,
  "workload" | "stamp" | "pods" | "newest" | "dependencies" | "policy" | "now"
>;

/** What has become of the stale pods and the rollout that a stamp records. */
export interface RolloutStatus {
  /** What has ended or failed since the stamp was written. */
  events: StampEvent[];
  /** The stamp after those events. */
  stamp: Stamp | undefined;
  /** Absent when there is no rollout. */
  phase?: RolloutPhase;
  /** Both are absent where pods cannot be read. */
  pods?: Pod[];
  stalePods?: Pod[];
}

export function observeRollout(input: RolloutInput): RolloutStatus {
  const { stamp, pods, workload } = input;
  const [stale, rollout] = [stalePodsOf(stamp), rolloutOf(stamp)];
  const isCalledOff = stale !== undefined && areWaived(stale.sources, input);
  const stalePods = pods && (stale && !isCalledOff ? staleAmong(pods, stale) : []);
  const anyLeft = stalePods ? stalePods.length > 0 : workload.progress.state !== "done";
  const staleRemain = stale !== undefined && !isCalledOff && (anyLeft || rollout?.type === "requested");

  const events: StampEvent[] = [
    ...(stale && !staleRemain ? [{ type: "stale-pods-gone" } as const] : []),
    ...(rollout ? rolloutEvents(rollout, staleRemain, stalePods ?? [], input) : []),
  ];
  const after = afterEvents(stamp, events);
  const state = rolloutOf(after);
  return { events, stamp: after, pods, stalePods, phase: state && phaseOf(state, stalePods ?? [], input) };
}

/** The unfinished rollout, for pacing. */
export function activeRolloutOf(
  { stamp, phase, pods, stalePods }: RolloutStatus,
  dependencies: Dependency[],
  changes: Change[],
): ActiveRollout | undefined {
  const state = rolloutOf(stamp);
  if (!state || !phase) return undefined;
  const sources = namesOf(state.sources)
    .filter((id) => !changes.some((change) => change.id === id))
    .map((id) => ({ id, source: dependencies.find((each) => each.id === id)?.source }));
  return { state, phase, sources, pods, stalePods };
}

/** The verdict on a workload whose sources match its stamp. */
export function verdictOnRollout(status: RolloutStatus, input: RolloutInput): VerdictData {
  const [stale, rollout] = [stalePodsOf(status.stamp), rolloutOf(status.stamp)];
  const { held, closed } = input.workload.progress;
  if (rollout?.type === "requested") {
    const changed = namesOf(rollout.sources);
    return closed ? { outcome: "deferred", cause: { type: "suspended", why: closed }, changed } : resumed(rollout);
  }

  const stall = stale && stallOf(status, input);
  if (stale && stall) {
    const cause = stale.type === "suspected" ? ({ type: "suspected" } as const) : stall;
    const { sources, since } = stale;
    return { outcome: "stale", cause, changed: namesOf(sources), since, stalePods: status.stalePods?.length };
  }

  const current = (cause: Cause): VerdictData => ({ outcome: "current", cause, changed: [] });
  if (rollout?.type === "failed") return current({ type: "rollout-failed", failure: rollout.failure });
  if (status.phase === "held" && held) return current({ type: "held", why: held });
  if (status.phase === "timed-out") return current(timedOut(input));
  return stale || rollout ? current({ type: "rolling" }) : nothingChanged;
}

/** The verdict on a restart whose second step an earlier pass did not get to. */
export function resumed({ sources }: StartedRollout): VerdictData {
  return { outcome: "restarted", cause: { type: "resumed" }, changed: namesOf(sources) };
}

function areWaived({ ids, more }: SourceList, { dependencies }: RolloutInput): boolean {
  return !more && ids.every((id) => dependencies.some((each) => each.id === id && isWaived(each)));
}

function rolloutEvents(
  rollout: StartedRollout,
  staleRemain: boolean,
  stalePods: Pod[],
  input: RolloutInput,
): StampEvent[] {
  if (rollout.type === "requested") return [];
  // What goes wrong after a later deploy is that deploy's doing.
  const isRedeployed = input.stamp!.template !== input.workload.template.fingerprint;
  if (!staleRemain && isRedeployed && rollout.type !== "failed") return [{ type: "rollout-finished" }];

  const failure = failureOf(rollout, stalePods, input);
  if (!staleRemain && !failure && isServing(rollout, input)) return [{ type: "rollout-finished" }];
  // The stamp keeps a failure, so that a rollback of this workload does not let the same config go on to the others.
  return failure && rollout.type !== "failed" ? [{ type: "rollout-failed", failure }] : [];
}

function failureOf(rollout: StartedRollout, stalePods: Pod[], input: RolloutInput): RolloutFailure | undefined {
  const { workload, pods = [] } = input;
  if (rollout.wasHealthy && pods.some((pod) => pod.crashLooping && !stalePods.includes(pod))) return "crash-loop";
  return workload.progress.state === "failed" ? "deadline" : undefined;
}

function isServing({ strategy }: StartedRollout, { workload, pods = [] }: RolloutInput): boolean {
  const { state, held, wanted, available } = workload.progress;
  // The workload's status may not show an eviction yet.
  if (strategy.replacedBy === "restamp") return pods.length >= wanted && pods.every(({ ready }) => ready);
  return state === "done" || (held !== undefined && available >= wanted);
}

function phaseOf(rollout: StartedRollout, stalePods: Pod[], input: RolloutInput): RolloutPhase {
  const { workload, now, policy } = input;
  const byController = rollout.strategy.replacedBy === "controller";
  if (rollout.type === "requested") {
    if (!rollsByItself(rollout.strategy, workload)) return "held";
  } else {
    if (byController && workload.progress.held) return "held";
    if (rollout.type === "failed") return "failed";
    if (byController && isReverted(stalePods, input)) return "held";
  }
  return now - rollout.at > policy.rolloutTimeout ? "timed-out" : "rolling";
}

/** Why nothing is replacing the stale pods, if that is so. */
function stallOf({ stamp, phase, stalePods = [] }: RolloutStatus, input: RolloutInput): Stall | undefined {
  const { progress } = input.workload;
  const rollout = rolloutOf(stamp);
  if (!rollout || rollout.strategy.replacedBy === "controller") {
    if (progress.held) return { type: "held", why: progress.held };
    if (isReverted(stalePods, input)) return { type: "reverted" };
  }
  if (rollout?.type === "failed") return { type: "rollout-failed", failure: rollout.failure };
  if (progress.state === "failed") return { type: "rollout-failed", failure: "deadline" };

  const deployedAt = Math.max(stamp!.recordedAt, input.newest?.createdAt ?? 0);
  const isLate = rollout ? phase === "timed-out" : input.now - deployedAt > input.policy.rolloutTimeout;
  return isLate ? timedOut(input) : undefined;
}

/** A stale pod has the present template, so its controller sees nothing to replace. */
function isReverted(stalePods: Pod[], input: RolloutInput): boolean {
  if (rolloutOf(input.stamp)?.strategy.keepsRevision) return false;
  const isDone = input.workload.progress.state === "done";
  return stalePods.length > 0 && (isDone || podsOfNewest(input).some((pod) => stalePods.includes(pod)));
}

function timedOut({ policy }: RolloutInput): Stall {
  return { type: "rollout-timed-out", timeout: policy.rolloutTimeout };
}
