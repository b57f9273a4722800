import { formatDuration, minute, second } from "../../util/duration.ts";
import { type DecisionContext, defaultSoak } from "../model/policy.ts";
import type { Crash, Pod, Workload } from "../model/workload.ts";
import type { Failure, StartedRollout } from "../stamp/state.ts";
import { lastReadConfigAt } from "./pod-age.ts";

// Whether a workload is healthy, judged from its pods. Ready is not enough: a container with no probe is Ready between crashes.

/** How long after its soak a single crash of a container still fails the rollout. Later it takes a crash loop. */
const strictAfterSoak = minute;
/** The kubelet forgets a container's back-off once it has run for this long. */
const backOffMemory = 10 * minute;
/** A failed workload has recovered once its pods have run this long, where nothing shows how soon they crashed. */
const recoveryPeriod = 5 * minute;
/** A kubelet may need a moment to see a source that has just been written. */
const startErrorGrace = 30 * second;

export interface HealthInput extends Pick<DecisionContext, "policy" | "now"> {
  workload: Workload;
}

/** Whether it serves, and had not been crashing. Only then is a failure after a restart the config's fault. */
export function isHealthy(pods: Pod[], { workload, now }: HealthInput): boolean {
  const { state, available } = workload.progress;
  const crashedLately = ({ lastCrash: crash }: Pod): boolean =>
    crash !== undefined && now - crash.at < (crash.count > 1 && crash.ranFor < backOffMemory ? backOffMemory : minute);
  return state !== "failed" && available > 0 && !pods.some((pod) => pod.crashLooping || crashedLately(pod));
}

/** How the rollout has failed, if it has. `newPods` are those with the config that it brought. */
export function failureOf(rollout: StartedRollout, newPods: Pod[], input: HealthInput): Failure | undefined {
  const { progress } = input.workload;
  const crashed = rollout.wasHealthy ? newPods.find((pod) => hasCrashed(pod, rollout)) : undefined;
  if (crashed) return { failure: "crash-loop", detail: crashed.lastCrash && describeCrash(crashed.lastCrash) };
  if (rollout.type === "watching" || whyUnplaced(newPods, input) !== undefined) return undefined;

  const detail = rollout.wasHealthy
    ? newPods.map((pod) => whyNeverReady(pod, rollout, input)).find(Boolean)
    : undefined;
  return detail || progress.state === "failed"
    ? { failure: "deadline", detail: detail ?? progress.failure }
    : undefined;
}

/** Why the new pods cannot start, if the config has no part in it: a full quota, no node, no image. */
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

function hasCrashed({ crashLooping, lastCrash: crash }: Pod, { at, soak }: StartedRollout): boolean {
  if (crashLooping) return true;
  // A crash's time is rounded down to its second.
  if (!crash || crash.at < at - second) return false;
  return (
    (crash.count > 1 && crash.ranFor < backOffMemory) || (soak !== undefined && crash.ranFor < soak + strictAfterSoak)
  );
}

function whyNeverReady(pod: Pod, { at, soak }: StartedRollout, { now, policy }: HealthInput): string | undefined {
  const isLate = now - at > policy.rolloutTimeout;
  if (pod.startError && (isLate || soak !== undefined) && now - pod.createdAt >= startErrorGrace) {
    return `a container of the pod ${pod.name} cannot start (${pod.startError})`;
  }
  // The last pod of a long, healthy rollout may have only just started.
  const isStuck = isLate && !pod.ready && pod.failsProbes && now - inStateSince(pod) >= policy.rolloutTimeout / 2;
  return isStuck ? `the pod ${pod.name} runs, but did not turn Ready within --rollout-timeout` : undefined;
}

function describeCrash({ container, reason, exitCode, ranFor }: Crash): string {
  if (exitCode === undefined) return `the container ${container} restarted`;
  const how = reason === "OOMKilled" ? "ran out of memory" : `exited with code ${exitCode}`;
  return `the container ${container} ${how} after ${formatDuration(ranFor)}`;
}
