import { second } from "../../util/duration.ts";
import { namesOf } from "../model/change.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { SourceId } from "../model/source.ts";
import { refOf } from "../model/workload.ts";
import { ownRolloutOf } from "../stamp/state.ts";
import { type Decision, defer, restartOf } from "../verdict/decision.ts";

/**
 * A controller hands its template on to the workloads that it owns, and often its annotations too. Where Restamp restarts
 * the owner, a restart of its own would roll such a workload twice. It gets one only if the owner's never reaches its pods.
 */
export function ownerGate(decisions: Decision[], { now, policy }: DecisionContext): Decision[] {
  const isOwnedRestart = (decision: Decision): boolean => Boolean(decision.workload.owner && restartOf(decision));
  if (!decisions.some(isOwnedRestart)) return decisions;
  const byPath = new Map(decisions.map((each) => [`${each.workload.namespace}/${refOf(each.workload)}`, each]));

  return decisions.map((decision) => {
    const { namespace, owner: ref } = decision.workload;
    const owner = isOwnedRestart(decision) ? byPath.get(`${namespace}/${ref}`) : undefined;
    if (!owner || owner === decision) return decision;
    const { changes } = restartOf(decision)!;
    const { needs, stamp, restarts } = owner.seen;
    const restartedAt = restarts.at(-1) ?? 0;
    // The stamp of an owner that is at rest again is not at hand, so any restart since the changes may have been for them.
    const rollout = ownRolloutOf(stamp);
    const brought: SourceId[] | undefined = needs?.changes.map(({ id }) => id) ?? (rollout && namesOf(rollout.sources));
    const changedAt = Math.min(
      ...changes.map(({ writtenAt }) => writtenAt?.at ?? decision.seen.stamp?.recordedAt ?? 0),
    );
    const isUnderWay = needs ?? (restartedAt + second > changedAt && now - restartedAt < policy.rolloutTimeout);
    if (!isUnderWay || (brought && !changes.some(({ id }) => brought.includes(id)))) return decision;
    return defer(
      decision,
      { type: "owner", owner: ref! },
      needs ? owner.requeueAt : restartedAt + policy.rolloutTimeout,
    );
  });
}
