import { second } from "../../util/duration.ts";
import { compareText } from "../../util/lists.ts";
import type { VerdictData } from "../model/causes.ts";
import { namesOf } from "../model/change.ts";
import { isUnsettled } from "../model/outcome.ts";
import type { Pod, Workload } from "../model/workload.ts";
import { isOwn } from "../stamp/state.ts";
import { type Decision, eventsOf, withPhase } from "./decision.ts";
import { inStateSince } from "./health.ts";
import { nextToReload } from "./reload.ts";
import { podsOtherThan } from "./rollout.ts";

/** A pod that has been unready for less than this may simply be starting. */
export const startupGrace = 30 * second;

/** Adds the next step of a restart that takes several, if one is due. Passes that overlap choose the same. */
export function planNextStep(decision: Decision, now: number): Decision {
  const { workload, seen, action, verdict } = decision;
  const { rollout, pods } = seen;
  // A rollout waits while the workload has a newer restart deferred.
  if (!rollout || action.type === "restart" || isUnsettled(verdict) || !isOwn(rollout.state)) return decision;
  const { state, stalePods, phase, token } = rollout;
  const events = eventsOf(decision);
  if (state.type === "requested") return { ...decision, action: { type: "second-step", events } };
  if (state.type !== "progressing" || !pods || !stalePods) return decision;

  const evicting = (pod: Pod, unblocks: boolean): Decision => ({
    ...decision,
    action: { type: "evict", pod, unblocks, events },
  });
  if (state.strategy.replacedBy === "restamp") {
    const pod = !state.strategy.inPlace
      ? nextToEvict(workload, pods, stalePods, now)
      : !state.undelivered && nextToReload(inEvictionOrder(stalePods), token?.count);
    // No controller carries it on, so the next pass has to come soon.
    return pod || phase === "rolling"
      ? { ...(pod ? evicting(pod, false) : decision), requeueAt: now + second }
      : decision;
  }

  // Such a pod serves nothing, and its controller would leave it on the old config for ever.
  const pod = workload.progress.waitsForReady && phase !== "held" ? blockingPod(pods, stalePods) : undefined;
  const isDown = pod && (state.supersedes || pod.crashLooping || now - inStateSince(pod) >= startupGrace);
  return isDown ? evicting(pod, true) : decision;
}

/** Reports a pod that keeps the new config from the workload, and that Restamp may not evict. */
export function stuckOn(pod: Pod, decision: Decision): Decision {
  const {
    workload,
    seen: { rollout },
  } = decision;
  const { sources, at } = rollout!.state;
  const cause = { type: "stuck-pod", namespace: workload.namespace, pod: pod.name } as const;
  const verdict: VerdictData = {
    outcome: "stale",
    cause,
    changed: namesOf(sources),
    since: at,
    stalePods: rollout!.stalePods?.length,
  };
  // A container that crashes reads its variables again, so that pod may yet free itself.
  const phase = pod.lastCrash ? rollout!.phase : "held";
  return withPhase({ ...decision, verdict }, phase);
}

/** A pod is evicted only when all that replaced one before it are available. */
function nextToEvict({ progress }: Workload, pods: Pod[], stalePods: Pod[], now: number): Pod | undefined {
  const { wanted, minReady = 0 } = progress;
  const isAvailable = (pod: Pod): boolean => pod.ready && (minReady === 0 || now - inStateSince(pod) > minReady);
  if (!podsOtherThan(pods, stalePods).every(isAvailable)) return undefined;
  // A StatefulSet does not create the missing pod while an earlier one is failing.
  if (pods.length < wanted) return progress.waitsForReady ? blockingPod(pods, stalePods) : undefined;
  return inEvictionOrder(stalePods)[0];
}

/** A stale pod that is not ready, in a StatefulSet that waits for every pod before it replaces the next. */
function blockingPod(pods: Pod[], stalePods: Pod[]): Pod | undefined {
  if (!podsOtherThan(pods, stalePods).every(({ ready }) => ready)) return undefined;
  return inEvictionOrder(stalePods).find(
    (pod) => !pod.ready && (pod.failsProbes || pod.lastCrash || pod.crashLooping || pod.startError),
  );
}

/** Pods that are not serving go first. The rest go in a StatefulSet's order: the highest ordinal first. */
function inEvictionOrder(pods: Pod[]): Pod[] {
  return pods.toSorted(
    (a, b) => Number(a.ready) - Number(b.ready) || b.name.length - a.name.length || compareText(b.name, a.name),
  );
}
