import { type Decision, withNote, withPhase } from "../core/verdict/decision.ts";
import { stuckOn } from "../core/verdict/eviction.ts";
import type { Api } from "../kube/api.ts";
import { ApiError, isForbidden } from "../kube/errors.ts";
import { podResource } from "../observe/pods.ts";
import { forEachRollout, unlessDone } from "./steps.ts";
import type { Strategy } from "./strategy.ts";

/** Leaves the pod template alone, and evicts one stale pod in each pass. `planNextStep` chooses the pod. */
export const evictStrategy: Strategy = {
  name: "evict",
  selectable: true,
  replacedBy: "restamp",
  steps: (context) => ({ advance: forEachRollout(context, (decision) => evictNext(context.api, decision)) }),
};

async function evictNext(api: Api, decision: Decision): Promise<Decision> {
  if (decision.action.type !== "evict") return decision;
  const { pod, unblocks } = decision.action;

  const { namespace } = decision.workload;
  // A StatefulSet's new pod has the old one's name, so the UID keeps a repeated request from evicting it.
  const deleteOptions = { preconditions: { uid: pod.uid } };
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod.name }, deleteOptions };
  try {
    await api.post({ resource: podResource, namespace, name: pod.name, subresource: "eviction" }, eviction);
  } catch (error) {
    const isOverBudget = error instanceof ApiError && error.status === 429;
    if (unblocks && decision.seen.rollout && (isOverBudget || isForbidden(error))) return stuckOn(pod, decision);
    if (isOverBudget) return withNote(decision, { type: "disruption-budget", pod: pod.name });
    unlessDone(error);
  }
  // A rollout that waited past --rollout-timeout for a hold or a window is moving again.
  return decision.seen.rollout?.state.type === "progressing" ? withPhase(decision, "rolling") : decision;
}
