import { second } from "../../util/duration.ts";
import { compareText } from "../../util/lists.ts";
import type { VerdictData } from "../model/causes.ts";
import { namesOf } from "../model/change.ts";
import { isUnsettled } from "../model/outcome.ts";
import type { Pod, Workload } from "../model/workload.ts";
import type { ActiveRollout, Decision } from "./decision.ts";
import { inStateSince } from "./health.ts";
import { nextToReload } from "./reload.ts";
import { podsOtherThan } from "./rollout.ts";

/** A pod that has been unready for less than this may simply be starting. */
const startupGrace = 30 * second;

/** Adds the pod that the workload's rollout has to evict next, if there is one. Passes that overlap choose the same. */
export function planEviction(decision: Decision, now: number): Decision {
  const { rollout, restart, verdict, workload } = decision;
  // A rollout waits while the workload has a newer restart deferred.
  if (restart || isUnsettled(verdict) || rollout?.state.type !== "progressing" || !rollout.stalePods) return decision;
  const { strategy, supersedes, wasHealthy } = rollout.state;
  if (strategy.inPlace) {
    const pod = rollout.state.undelivered
      ? undefined
      : nextToReload(inEvictionOrder(rollout.stalePods), rollout.token?.count);
    return pod ? { ...decision, eviction: { pod, unblocks: false } } : decision;
  }
  if (strategy.replacedBy === "restamp") {
    const pod = nextToEvict(workload, rollout, now);
    return pod ? { ...decision, eviction: { pod, unblocks: false } } : decision;
  }

  const pod = workload.progress.waitsForReady && rollout.phase !== "held" ? blockingPod(rollout) : undefined;
  if (!pod) return decision;
  // It serves nothing, and it was Restamp's last restart that left it so.
  if (supersedes && wasHealthy && pod.createdAt >= (decision.restarts?.at(-2) ?? Infinity) - second) {
    return { ...decision, eviction: { pod, unblocks: true } };
  }
  return pod.crashLooping || now - inStateSince(pod) >= startupGrace ? stuckOn(pod, decision) : decision;
}

/** Reports a pod that keeps the new config from the workload, and that Restamp may not evict. */
export function stuckOn(pod: Pod, decision: Decision): Decision {
  const { workload, rollout } = decision;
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
  return { ...decision, verdict, eviction: undefined, rollout: { ...rollout!, phase } };
}

/** A pod is evicted only when all that replaced one before it are available. */
function nextToEvict({ progress }: Workload, rollout: ActiveRollout, now: number): Pod | undefined {
  const { pods = [], stalePods = [] } = rollout;
  const { wanted, minReady = 0 } = progress;
  const isAvailable = (pod: Pod): boolean => pod.ready && (minReady === 0 || now - inStateSince(pod) > minReady);
  if (!podsOtherThan(pods, stalePods).every(isAvailable)) return undefined;
  // A StatefulSet does not create the missing pod while an earlier one is failing.
  if (pods.length < wanted) return progress.waitsForReady ? blockingPod(rollout) : undefined;
  return inEvictionOrder(stalePods)[0];
}

/** A stale pod that is not ready, in a StatefulSet that waits for every pod before it replaces the next. */
function blockingPod({ pods, stalePods = [] }: ActiveRollout): Pod | undefined {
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
