import { minute, second } from "../../util/duration.ts";
import { highest, lowest } from "../../util/lists.ts";
import type { Change, SourceList } from "../model/change.ts";
import type { RolloutPhase } from "../model/outcome.ts";
import type { Sources } from "../model/source.ts";
import { byDeploy, rollsByItself, whyHeld } from "../model/strategy.ts";
import { idOf, pathOf, type Pod } from "../model/workload.ts";
import { isWaived } from "../selection/dependencies.ts";
import {
  type Failure,
  isOwn,
  rolloutOf,
  staleAmong,
  stalePodsOf,
  type Stamp,
  type StartedRollout,
} from "../stamp/state.ts";
import { exposuresOf } from "./brought.ts";
import { checkEvent, haveChecksPassed } from "./checks.ts";
import type { ActiveRollout } from "./decision.ts";
import { failureOf, hasRecovered, inStateSince, madeUpAt, whyUnplaced } from "./health.ts";
import { podsOfNewest, type VerdictInput } from "./input.ts";
import { inheritedCopies } from "./kubelet-cache.ts";
import { lastReadConfigAt } from "./pod-age.ts";
import { reloadFailure, stepOn } from "./reload.ts";
import { afterEvents, type StampEvent, transition } from "./transition.ts";

/** How long after its soak a rollout stays in the stamp. A crash in that time still halts the config. */
export const watchPeriod = 5 * minute;

export type RolloutInput = Pick<
  VerdictInput,
  | "workload"
  | "stamp"
  | "pods"
  | "matchedPods"
  | "newest"
  | "dependencies"
  | "policy"
  | "now"
  | "resumedAt"
  | "readings"
>;

/** What has become of the stale pods and the rollout that a stamp records. */
export interface RolloutStatus {
  /** What has happened since the stamp was written. */
  events: StampEvent[];
  /** The stamp after those events. */
  stamp: Stamp | undefined;
  /** Absent when there is no rollout. */
  phase?: RolloutPhase;
  /** The rollout, if it has shown that the workload runs with its config. */
  proved?: StartedRollout;
  soakEndsAt?: number;
  /** Both are absent where pods cannot be read. */
  pods?: Pod[];
  stalePods?: Pod[];
}

interface Observed extends RolloutInput {
  staleRemain: boolean;
  stalePods: Pod[];
  newPods: Pod[];
}

export function observeRollout(input: RolloutInput): RolloutStatus {
  const { pods, now } = input;
  const events = stalePodEvents(input);
  let stamp = afterEvents(input.stamp, events);
  // Pods that may only have got a kubelet's cached copy are still the new pods, whose health the rollout goes by.
  const recorded = stalePodsOf(stamp);
  const stale = recorded?.type === "suspected" && recorded.cache?.inherited ? undefined : recorded;
  const isRestoring = rolloutOf(stamp)?.restores === true;
  // Where an earlier revision was put back, it is the newer pods that have the wrong config.
  const stalePods =
    pods && (isRestoring ? podsOtherThan(pods, podsOfNewest(input)) : stale ? stillStale(pods, stamp!) : []);
  const observed: Observed = {
    ...input,
    staleRemain: isRestoring ? Boolean(stalePods?.length) : stale !== undefined && !areRetiring(stalePods, input),
    stalePods: stalePods ?? [],
    newPods: podsOtherThan(pods, stalePods),
  };

  // Pods that got a kubelet's cached copy show nothing about the new config, and no further rollout would help.
  const isFutile = stale?.cache?.inherited !== undefined;
  let proved: StartedRollout | undefined;
  for (let rollout = rolloutOf(stamp); rollout; rollout = rolloutOf(stamp)) {
    const event = isFutile ? finished : nextEvent(rollout, observed);
    if (!event) break;
    if (!isFutile && isProof(event, rollout, observed)) proved = rollout;
    events.push(event);
    stamp = transition(stamp, event);
    if (event.type === "rollout-failed") break;
  }

  const state = rolloutOf(stamp);
  const soakEndsAt = state?.type === "soaking" ? endOfSoak(state, observed) : 0;
  const phase = state && phaseOf(state, observed);
  return { events, stamp, pods, stalePods, phase, proved, soakEndsAt: soakEndsAt > now ? soakEndsAt : undefined };
}

/** The unfinished rollout, for pacing. */
export function activeRolloutOf(
  status: RolloutStatus,
  input: RolloutInput,
  changes: Change[],
): ActiveRollout | undefined {
  const { phase, pods, stalePods } = status;
  const state = rolloutOf(status.stamp);
  if (!state || !phase) return undefined;
  const newPods = podsOtherThan(pods, stalePods);
  const unready = newPods.filter(({ ready }) => !ready).map(({ createdAt }) => createdAt);
  const unplacedSince = whyUnplaced(newPods, input) === undefined ? undefined : lowest(unready, state.at);
  const { hash, count } = status.stamp!;
  const exposures = exposuresOf(state, input.dependencies, changes);
  return {
    state,
    phase,
    token: { hash, count },
    stalePods,
    unplacedSince,
    undone: isUndone(state, input),
    ...exposures,
  };
}

/** For a workload that cannot be judged. Its status can end a plain rollout, but neither a soak nor a failure. */
export function unobservedRollout(input: RolloutInput, sources: Sources | undefined): ActiveRollout | undefined {
  const state = rolloutOf(input.stamp);
  const needsPods = state && (state.soak !== undefined || state.type === "failed");
  const observed = { ...input, staleRemain: false, stalePods: [], newPods: [] };
  const status = needsPods
    ? { events: [], stamp: input.stamp, phase: phaseOf(state, observed) }
    : observeRollout(input);
  const rollout = activeRolloutOf(status, input, []);
  if (!rollout) return undefined;
  // Whether its sources still hold what it brought is not known, so it proves nothing about them and halts none.
  const outdated = rollout.sources.map((each) => ({ ...each, source: sources?.found.get(each.id) }));
  return { ...rollout, sources: [], outdated };
}

/** A stale pod has the present template, so its controller sees nothing to replace. */
export function isReverted(stalePods: Pod[], input: RolloutInput): boolean {
  const rollout = rolloutOf(input.stamp);
  if (rollout?.strategy.keepsRevision || rollout?.restores || areRetiring(stalePods, input)) return false;
  const isDone = input.workload.progress.state === "done";
  return stalePods.length > 0 && (isDone || podsOfNewest(input).some((pod) => stalePods.includes(pod)));
}

/** They only wait to be scaled down. They stay in the stamp until then, since a rollback would put them back to work. */
export function areRetiring(stalePods: Pod[] = [], { workload, newest }: RolloutInput): boolean {
  if (!workload.progress.retiresOldPods || !newest || stalePods.length === 0) return false;
  return stalePods.every(({ revision }) => revision !== newest.name);
}

/** Its controller calls the rollout finished and left containers running, as one that updates pods in place does. */
export function skippedRestart(input: RolloutInput): boolean {
  const { state, presumed } = input.workload.progress;
  return state === "done" && !presumed && hasOldContainers(input);
}

function hasOldContainers({ stamp, matchedPods = [] }: RolloutInput): boolean {
  // A pod's times are rounded down to their second.
  const changedAt = stalePodsOf(stamp)?.since ?? 0;
  return matchedPods.some((pod) => lastReadConfigAt(pod) + second <= changedAt);
}

export function podsOtherThan(pods: Pod[] = [], unwanted: Pod[] = []): Pod[] {
  const set = new Set(unwanted);
  return pods.filter((pod) => !set.has(pod));
}

function stillStale(pods: Pod[], stamp: Stamp): Pod[] {
  return staleAmong(pods, stamp.stalePods).filter((pod) => stepOn(pod, stamp.count)?.step !== "done");
}

const finished: StampEvent = { type: "rollout-finished" };

function stalePodEvents(input: RolloutInput): StampEvent[] {
  const { stamp, pods, workload } = input;
  const stale = stalePodsOf(stamp);
  if (!stale) return [];
  const gone: StampEvent = { type: "stale-pods-gone" };
  if (areWaived(stale.sources, input)) return [gone];

  const isDone = workload.progress.state === "done";
  const anyLeft = pods ? stillStale(pods, stamp!).length > 0 : !isDone || hasOldContainers(input);
  // Which pods got a kubelet's cached copy shows only once all of them have a node.
  if (anyLeft || rolloutOf(stamp)?.type === "requested" || (stale.cache && !stale.cache.inherited && !isDone))
    return [];
  const inherited = inheritedCopies(stale, input);
  return inherited ? [gone, inherited] : [gone];
}

function areWaived({ ids, more }: SourceList, { dependencies }: RolloutInput): boolean {
  return !more && ids.every((id) => dependencies.some((each) => each.id === id && isWaived(each)));
}

/**
 *   progressing ─▶ soaking ◀▶ watching ─▶ finished      With no soak it finishes as soon as it serves.
 *        ▲            │           │
 *        └──────── failed ◀───────┘
 */
function nextEvent(rollout: StartedRollout, observed: Observed): StampEvent | undefined {
  const { workload, staleRemain, newPods, now } = observed;
  if (rollout.type === "requested") return undefined;
  // The stamp keeps a failure, so that a rollback of this workload does not let the same config go on to the others.
  if (rollout.type === "failed") {
    return isOver(rollout, observed) || isRetried(rollout, observed)
      ? { type: "rollout-recovered", at: now }
      : checkEvent(rollout, observed);
  }
  // What goes wrong after a later deploy is that deploy's doing. Its pods still have to prove the config, though.
  if (!staleRemain && isRedeployed(observed)) {
    if (rollout.soak === undefined || rollout.type === "watching") return finished;
    const origin = { ...rollout, strategy: byDeploy, wasHealthy: false };
    if (isOwn(rollout)) return { type: "rollout-followed", origin };
  }

  const isReloading = rollout.strategy.inPlace && rollout.type !== "watching";
  const failure =
    (isReloading ? reloadFailure(observed.pods ?? [], observed.stamp!.count) : undefined) ??
    (isOwn(rollout) ? failureOf(rollout, observed.pods && newPods, observed) : undefined);
  if (failure) return { type: "rollout-failed", ...failure };
  const checked = checkEvent(rollout, observed);
  if (checked) return checked;
  if (rollout.type === "watching") {
    if (newPods.some((pod) => madeUpAt(pod, rollout) > now)) return { type: "rollout-served", since: now };
    return now - rollout.since >= watchPeriod ? finished : undefined;
  }
  if (staleRemain || !isServing(rollout, observed)) return undefined;

  const { soak } = rollout;
  if (soak === undefined || workload.progress.wanted === 0) return finished;
  if (rollout.byPods && !observed.pods) return isLate(rollout, observed) ? finished : undefined;
  if (rollout.type === "progressing") {
    return { type: "rollout-served", since: Math.min(Math.max(highest(readyTimes(newPods), now), rollout.at), now) };
  }
  const isSoaked = now >= endOfSoak(rollout, observed) && haveChecksPassed(rollout, observed);
  return isSoaked ? { type: "rollout-soaked", at: now } : undefined;
}

function endOfSoak(rollout: StartedRollout & { since: number }, { newPods, now }: Observed): number {
  // A drain may have replaced the pods that began the soak, and one pod has to last through all of it.
  const since = Math.max(rollout.since, lowest(readyTimes(newPods), 0));
  return highest([rollout.soak ? since + rollout.soak : now, ...newPods.map((pod) => madeUpAt(pod, rollout))], 0);
}

function readyTimes(pods: Pod[]): number[] {
  return pods.filter(({ ready }) => ready).map(inStateSince);
}

/** A pod that rejected a reload is as it was, so nothing shows a recovery. `restamp resume` has it try again. */
function isRetried(
  { strategy, at }: StartedRollout,
  { workload, resumedAt, staleRemain, stalePods }: Observed,
): boolean {
  const isIntact = staleRemain && stalePods.every(({ ready }) => ready);
  return strategy.inPlace === true && isIntact && (resumedAt?.get(pathOf(idOf(workload))) ?? 0) > at;
}

/** Whether a failure no longer holds. Pods that blink Ready, or that are gone, do not show that. */
function isOver(rollout: StartedRollout & Failure, observed: Observed): boolean {
  const { workload, staleRemain, newPods, pods, now } = observed;
  const serves = !staleRemain && isServing(rollout, observed);
  if (!haveChecksPassed(rollout, observed)) return false;
  // A pod that rejected a reload stays Ready on its old config.
  if (rollout.strategy.inPlace && !serves) return false;
  if (!rollout.wasHealthy) return serves;
  if (workload.progress.wanted === 0 || workload.progress.state === "failed") return false;
  // A deadline is over once the pods turn Ready. Without pods to read, only a deploy can end a crash loop.
  if (rollout.failure === "deadline" && !isUndone(rollout, observed)) {
    return (
      (serves || (rollout.strategy.replacedBy === "restamp" && newPods.length > 0)) &&
      newPods.every(({ ready }) => ready)
    );
  }
  return pods ? hasRecovered(rollout, newPods, isRedeployed(observed), now) : serves && isRedeployed(observed);
}

function isProof({ type }: StampEvent, rollout: StartedRollout, observed: Observed): boolean {
  if (observed.workload.progress.wanted === 0) return false;
  if (type === "rollout-recovered") return rollout.type === "failed" && isOver(rollout, observed);
  return type === "rollout-soaked" || (type === "rollout-finished" && rollout.type === "watching");
}

function isRedeployed({ stamp, workload }: RolloutInput): boolean {
  return stamp!.template !== workload.template.fingerprint;
}

function isUndone({ strategy, restores }: StartedRollout, { stamp, workload }: RolloutInput): boolean {
  return strategy.changesTemplate === true && !restores && (workload.template.token?.count ?? 0) < stamp!.count;
}

function isServing({ strategy }: StartedRollout, { workload, pods = [] }: RolloutInput): boolean {
  const { state, held, wanted, available } = workload.progress;
  // The workload's status may not show an eviction yet.
  if (strategy.replacedBy === "restamp") return pods.length >= wanted && pods.every(({ ready }) => ready);
  if (strategy.keepsRevision && pods.length > 0 && pods.filter(({ ready }) => ready).length < wanted) return false;
  return state === "done" || (held !== undefined && available >= wanted);
}

function phaseOf(rollout: StartedRollout, observed: Observed): RolloutPhase {
  const { workload, stalePods, newPods } = observed;
  const byController = rollout.strategy.replacedBy === "controller";
  if (rollout.type === "watching") return "watching";
  if (rollout.type === "soaking") return isLate(rollout, observed) ? "timed-out" : "soaking";
  if (rollout.type === "requested") {
    if (!rollsByItself(rollout.strategy, workload)) return "held";
  } else {
    if (whyHeld(rollout.strategy, workload)) return "held";
    if (rollout.type === "failed") return "failed";
    if (rollout.type === "progressing" && rollout.undelivered) return "held";
    if (byController && (isReverted(stalePods, observed) || skippedRestart(observed))) return "held";
  }
  // A rollout whose first pod has just started is about to pass or fail, and gives up its place only then.
  const isUndecided = rollout.wasHealthy && newPods.some((pod) => pod.failsProbes) && !newPods.some((pod) => pod.ready);
  return workload.progress.state === "failed" || (isLate(rollout, observed) && !isUndecided) ? "timed-out" : "rolling";
}

/** Evictions may pause for days at a hold or a window, so their time counts from the last replacement. */
function isLate(rollout: StartedRollout, { now, policy, newPods }: Observed): boolean {
  if (rollout.type === "soaking") return now - rollout.since > (rollout.soak ?? 0) + policy.rolloutTimeout;
  const replacements =
    rollout.strategy.replacedBy === "restamp" ? newPods.map(({ createdAt, reload }) => reload?.at ?? createdAt) : [];
  return now - Math.max(rollout.at, highest(replacements, 0)) > policy.rolloutTimeout;
}
