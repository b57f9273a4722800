import type { Pod } from "../core/model/workload.ts";
import { type Decision, withNote } from "../core/verdict/decision.ts";
import type { Api } from "../kube/api.ts";
import { ApiError } from "../kube/errors.ts";
import { podResource } from "../snapshot/history.ts";
import { compareText } from "../util/lists.ts";
import { forEachRollout, unlessDone } from "./steps.ts";
import type { Strategy } from "./strategy.ts";

/** Leaves the pod template alone, and evicts one stale pod in each pass. */
export const evictStrategy: Strategy = {
  name: "evict",
  selectable: true,
  replacedBy: "restamp",
  steps: (context) => ({ advance: forEachRollout(context, (decision) => evictNext(context.api, decision)) }),
};

async function evictNext(api: Api, decision: Decision): Promise<Decision> {
  const pod = nextToEvict(decision);
  if (!pod) return decision;

  const { namespace } = decision.workload;
  // A StatefulSet's new pod has the old one's name, so the UID keeps a repeated request from evicting it.
  const deleteOptions = { preconditions: { uid: pod.uid } };
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod.name }, deleteOptions };
  try {
    await api.post({ resource: podResource, namespace, name: pod.name, subresource: "eviction" }, eviction);
  } catch (error) {
    const isOverBudget = error instanceof ApiError && error.status === 429;
    if (isOverBudget) return withNote(decision, { type: "disruption-budget", pod: pod.name });
    unlessDone(error);
  }
  return decision;
}

/** The pod to evict now, if the last one's replacement is serving. Passes that overlap choose the same pod. */
function nextToEvict({ workload, rollout }: Decision): Pod | undefined {
  const { pods, stalePods } = rollout ?? {};
  if (!pods || !stalePods || pods.length < workload.progress.wanted) return undefined;
  if (pods.some((pod) => !pod.ready && !stalePods.includes(pod))) return undefined;
  // Pods that are not serving go first. The rest go in a StatefulSet's order: the highest ordinal first.
  return stalePods.toSorted(
    (a, b) => Number(a.ready) - Number(b.ready) || b.name.length - a.name.length || compareText(b.name, a.name),
  )[0];
}
