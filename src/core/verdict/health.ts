import { formatDuration, minute, second } from "../../util/duration.ts";
import { highest, lowest } from "../../util/lists.ts";
import { type DecisionContext, defaultSoak } from "../model/policy.ts";
import type { Crash, Pod, Workload } from "../model/workload.ts";
import type { Baseline, Failure, StartedRollout } from "../stamp/state.ts";
import { lastReadConfigAt } from "./pod-age.ts";

// Whether a workload is healthy, judged from its pods. Ready is not enough: a container with no probe is Ready between crashes.

/** An exit this long after the soak still starts it again. A later one is taken for noise, unless it comes again. */
const strictAfterSoak = minute;

/** An exit this soon after a pod was created belongs to its start. */
const startPeriod = 2 * minute;
const mostExitsAtStart = 5;
const mostExitsByChance = 3;
/** The kubelet forgets a container's back-off once it has run for this long. */
const backOffMemory = 10 * minute;
/** A failed workload has recovered once its pods have run this long, where nothing shows how soon they crashed. */
export const recoveryPeriod = 5 * minute;
/** A kubelet may need a moment to see a source that has just been written. */
const startErrorGrace = 30 * second;

export interface HealthInput extends Pick<DecisionContext, "policy" | "now"> {
  workload: Workload;
}

/** What the pods do before a restart. Only a workload that serves, and does not crash-loop, can be broken by its config. */
export function baselineOf(pods: Pod[], { workload, now }: HealthInput): Baseline {
  const { state, available } = workload.progress;
  const endedAtStart = (pod: Pod): boolean =>
    pod.ready &&
    pod.lastCrash !== undefined &&
    pod.lastCrash.at - pod.createdAt < startPeriod &&
    hasOutlasted(pod, now);
  const exitsAtStart = highest(pods.filter(endedAtStart).map(exitsOf), 0);
  const repeating = pods.filter((pod) => !endedAtStart(pod) && endsRepeatedly(pod, now));
  // One pod in many may have a bad node. What half of them do is the workload's way.
  const crashedAfter =
    repeating.length > 0 && repeating.length >= pods.length / 2
      ? lowest(
          repeating.map(({ lastCrash }) => lastCrash?.ranFor ?? 0),
          0,
        )
      : undefined;
  const wasCrashing = crashedAfter !== undefined && crashedAfter < minute;
  return {
    wasHealthy: state !== "failed" && available > 0 && !wasCrashing,
    wasCrashing: wasCrashing || undefined,
    exitsAtStart: Math.min(exitsAtStart, mostExitsAtStart) || undefined,
    crashedAfter,
  };
}

/** Its container has now run for clearly longer than the one that ended. */
function hasOutlasted(pod: Pod, now: number): boolean {
  return exitsOf(pod) < 2 || now - inStateSince(pod) > 2 * pod.lastCrash!.ranFor + second;
}

function endsRepeatedly(pod: Pod, now: number): boolean {
  const { crashLooping, lastCrash: crash } = pod;
  if (!crash) return crashLooping;
  return exitsOf(pod) > 1 && crash.ranFor < backOffMemory && (crashLooping || now - crash.at < backOffMemory);
}

/** A kubelet restarts a container at once the first time, so a back-off stands for two exits at least. */
function exitsOf({ lastCrash, crashLooping }: Pod): number {
  return Math.max(lastCrash?.count ?? 0, crashLooping ? 2 : 0);
}

/** How the rollout has failed, if its new pods are clearly worse than the old ones. `newPods` is absent where pods cannot be read. */
export function failureOf(
  rollout: StartedRollout,
  newPods: Pod[] | undefined,
  input: HealthInput,
): Failure | undefined {
  const { progress } = input.workload;
  const blamable = rollout.wasHealthy ? (newPods ?? []) : [];
  const crashed = blamable.find((pod) => crashesMore(pod, rollout) && !mayBeChance(pod, blamable, rollout, input));
  if (crashed) return crashFailure(crashed);
  if (rollout.type === "watching" || whyUnplaced(newPods ?? [], input) !== undefined) return undefined;

  const detail = blamable.map((pod) => whyNeverReady(pod, rollout, input)).find(Boolean);
  if (detail) return { failure: "deadline", detail };
  // The controller's deadline is about its own rollout, and a restart by eviction may be what repairs that.
  if (rollout.strategy.replacedBy === "restamp" && newPods?.every(({ ready }) => ready)) return undefined;
  // With no new pod, nothing has read the config, unless the controller has removed its pods and says why.
  const hasRun = newPods?.length !== 0 || progress.failure !== undefined;
  return progress.state === "failed" && hasRun ? { failure: "deadline", detail: progress.failure } : undefined;
}

/** What is wrong with a pod, with nothing to compare it with. */
export function troubleOf(pod: Pod, { now, policy }: DecisionContext): Failure | undefined {
  if (pod.crashLooping || (endsRepeatedly(pod, now) && !(pod.ready && hasOutlasted(pod, now))))
    return crashFailure(pod);
  const detail = whyDown(pod, Math.min(policy.rolloutTimeout / 2, startPeriod), now);
  return detail ? { failure: "deadline", detail } : undefined;
}

function whyDown(pod: Pod, patience: number, now: number): string | undefined {
  if (pod.startError && now - pod.createdAt >= startErrorGrace)
    return `a container of the pod ${pod.name} cannot start (${pod.startError})`;
  const isStuck = !pod.ready && pod.failsProbes && now - inStateSince(pod) >= patience;
  return isStuck ? `the pod ${pod.name} runs, but did not turn Ready` : undefined;
}

function crashFailure({ lastCrash }: Pod): Failure {
  return { failure: "crash-loop", detail: lastCrash && describeCrash(lastCrash) };
}

/**
 * Until when a pod has to run to make up for an exit during the rollout: a whole soak, and twice as long as the container
 * that ended, so that a crash which takes longer than the soak is seen a second time.
 */
export function madeUpAt(pod: Pod, rollout: StartedRollout): number {
  const { soak = 0, type } = rollout;
  const crash = crashDuring(pod, rollout);
  if (!crash) return 0;
  const isEarly = crash.ranFor < soak + strictAfterSoak;
  if (!isEarly && type === "watching") return 0;
  return Math.max(crash.at, inStateSince(pod)) + Math.max(soak, isEarly ? 2 * crash.ranFor : 0);
}

/** Why the new pods cannot start, if the config has no part in it: a full quota, no node, no image, no disk. */
export function whyUnplaced(newPods: Pod[], { workload }: HealthInput): string | undefined {
  const unready = newPods.filter(({ ready }) => !ready);
  if (!unready.every(({ unplaced }) => unplaced)) return undefined;
  return unready[0]?.unplaced ?? workload.progress.refused;
}

/** Whether the pods of a failed rollout have now run for clearly longer than it took them to fail. */
export function hasRecovered(rollout: StartedRollout, newPods: Pod[], isRedeployed: boolean, now: number): boolean {
  const least = Math.max(rollout.soak ?? 0, defaultSoak);
  const needed = ({ lastCrash }: Pod): number =>
    Math.max(least, lastCrash ? Math.max(minute, 2 * lastCrash.ranFor) : isRedeployed ? 0 : recoveryPeriod);
  return newPods.length > 0 && newPods.every((pod) => pod.ready && now - inStateSince(pod) >= needed(pod));
}

/** Since when it has been ready, or unready, without a break. */
export function inStateSince(pod: Pod): number {
  return Math.max(lastReadConfigAt(pod), pod.readyChangedAt ?? 0, pod.reload?.at ?? 0);
}

/** One exit more than the old pods had may be chance. A further one is not, unless those ended just as soon. */
function crashesMore(pod: Pod, rollout: StartedRollout): boolean {
  const { exitsAtStart = 0, crashedAfter = Infinity } = rollout;
  const crash = crashDuring(pod, rollout);
  if (!crash && (pod.lastCrash || !pod.crashLooping)) return false;
  return exitsOf(pod) >= exitsAtStart + 2 && (crash?.ranFor ?? 0) < Math.min(backOffMemory, crashedAfter / 2);
}

/**
 * Another pod has run the same config for longer with no such exit, so this one may have a bad node or bad luck. That excuses no
 * container which keeps ending soon after its start, as a leader's may while its followers run.
 */
function mayBeChance(pod: Pod, newPods: Pod[], { exitsAtStart = 0 }: StartedRollout, { now }: HealthInput): boolean {
  const { lastCrash: crash } = pod;
  if (!crash || (crash.ranFor < defaultSoak && crash.count > exitsAtStart + mostExitsByChance)) return false;
  const longer = Math.max(defaultSoak, crash.ranFor);
  return newPods.some((other) => other.ready && exitsOf(other) <= exitsAtStart && now - inStateSince(other) >= longer);
}

function crashDuring({ lastCrash: crash }: Pod, { at, strategy, restores }: StartedRollout): Crash | undefined {
  // A commit's rollout is followed only from the pass that sees it, and its pods may have crashed before that.
  if (strategy.outcome === "committed" && !restores) return crash;
  // A crash's time is rounded down to its second.
  return crash && crash.at >= at - second ? crash : undefined;
}

function whyNeverReady(pod: Pod, { at, soak }: StartedRollout, { now, policy }: HealthInput): string | undefined {
  // The last pod of a long, healthy rollout may have only just started.
  if (now - at > policy.rolloutTimeout) return whyDown(pod, policy.rolloutTimeout / 2, now);
  return soak === undefined ? undefined : whyDown(pod, Infinity, now);
}

function describeCrash({ container, reason, exitCode, ranFor }: Crash): string {
  if (exitCode === undefined) return `the container ${container} restarted`;
  const how = reason === "OOMKilled" ? "ran out of memory" : `exited with code ${exitCode}`;
  return `the container ${container} ${how} after ${formatDuration(ranFor)}`;
}
