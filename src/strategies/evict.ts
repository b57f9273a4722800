import type { Decision } from "../core/verdict/decision.ts";
import { nextToEvict } from "../core/verdict/eviction.ts";
import type { Api } from "../kube/api.ts";
import { ApiError, isConflict, isNotFound } from "../kube/errors.ts";
import { pods } from "../snapshot/history.ts";

/** Evicts one old pod at most. Later passes take the rest. */
export async function evictNext(api: Api, decision: Decision): Promise<Decision> {
  const pod = nextToEvict(decision);
  if (!pod) return decision;

  const { namespace } = decision.subject.workload;
  // A StatefulSet's new pod has the old one's name.
  const deleteOptions = { preconditions: { uid: pod.uid } };
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod.name }, deleteOptions };
  try {
    await api.post({ resource: pods, namespace, name: pod.name, subresource: "eviction" }, eviction);
  } catch (error) {
    if (isNotFound(error) || isConflict(error)) return decision;
    if (!(error instanceof ApiError && error.status === 429)) throw error;
    const reason = `${decision.verdict.reason}; a PodDisruptionBudget does not allow evicting ${pod.name} yet`;
    return { ...decision, verdict: { ...decision.verdict, reason } };
  }
  return decision;
}
