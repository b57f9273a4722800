import { minute } from "../../util/duration.ts";
import { lowest } from "../../util/lists.ts";
import { type Exposure, exposuresIn } from "../model/change.ts";
import type { DecisionContext } from "../model/policy.ts";
import { idOf, pathOf, type Pod, type Workload } from "../model/workload.ts";
import { isOwn } from "../stamp/state.ts";
import type { ActiveRollout, Decision, Restart } from "../verdict/decision.ts";
import { inStateSince } from "../verdict/health.ts";
import { readsLive } from "../verdict/pinned.ts";
import { lastReadConfigAt } from "../verdict/pod-age.ts";
import { podsOtherThan } from "../verdict/rollout.ts";

// Where a workload stands with each new value that it has or needs. docs/canary.md has the table.

/** `left` is what remains of a Secret's consumer that no longer has a part in the promotion. */
export const standings = ["failed", "exposed", "waiting", "proven", "left"] as const;
export type Standing = (typeof standings)[number];

export interface Part {
  standing: Standing;
  /** It is exposed by some of its pods, or to the value before this one, and still needs its restart. */
  isAhead?: boolean;
  /** Its new pods are all ready. */
  serves?: boolean;
  /** It was down before its restart, and still is. */
  isDown?: boolean;
  /** From this time on its verdict is overdue, and one other consumer may try. */
  stallsAt?: number;
}

/** How long pods that cannot start, or a rollout that is held, keep a wave to themselves. An autoscaler needs less. */
export const patience = 2 * minute;

/** `counting` takes a restart that pacing has let through for made. */
export function partsOf(decision: Decision, context: DecisionContext, counting: boolean): [Exposure[], Part][] {
  const { workload, seen, action } = decision;
  const { rollout, needs, proved } = seen;
  const parts: [Exposure[], Part][] = rollout
    ? partsOfRollout(rollout, decision, context)
    : proved
      ? [[proved, { standing: "proven" }]]
      : [];
  if (!needs) return parts;

  const exposures = exposuresIn(needs.changes);
  if (!takesPlace(needs, workload)) return [...parts, [exposures, { standing: "left" }]];
  if (counting && action.type === "restart") {
    const standing = needs.origin.fixes ? "failed" : "exposed";
    return [...parts, [exposures, { standing, stallsAt: needs.origin.at + context.policy.rolloutTimeout }]];
  }
  const since = exposedByPodsSince(needs, seen.pods ?? [], context.now);
  return [
    ...parts,
    [
      exposures,
      since === undefined
        ? { standing: "waiting" }
        : { standing: "exposed", isAhead: true, stallsAt: since + patience },
    ],
  ];
}

/** A task, a notification and an exempt workload put no running pod at risk. */
export function takesPlace({ origin }: Restart, { kind, progress }: Workload): boolean {
  return !origin.exempt && progress.wanted > 0 && !kind.runsToCompletion && origin.strategy.replacedBy !== "nobody";
}

function partsOfRollout(rollout: ActiveRollout, decision: Decision, context: DecisionContext): [Exposure[], Part][] {
  const { state, phase, sources, outdated } = rollout;
  if (phase === "watching") return [[sources, { standing: "proven" }]];
  const part = unprovenPart(rollout, decision, context);
  if (!part) return [];

  // It tries the next value of those keys first, unless it is stuck for reasons of its own and so would show nothing.
  const { needs, isUnjudged } = decision.seen;
  const hasFailed = part.standing === "failed" && state.type === "failed";
  const stallsAt = hasFailed ? (needs?.pendingSince ?? state.at) + patience : part.stallsAt!;
  const keepsPlace = hasFailed || isUnjudged || stallsAt > context.now;
  return [
    [sources, part],
    [keepsPlace ? outdated : [], { standing: part.standing, isAhead: !hasFailed && !isUnjudged, stallsAt }],
  ];
}

/** `undefined` for a rollout that has no verdict to give. */
function unprovenPart(
  rollout: ActiveRollout,
  { workload, seen }: Decision,
  { policy, resumedAt, now }: DecisionContext,
): Part | undefined {
  const { state, phase, stalePods, unplacedSince } = rollout;
  const serves = state.type === "soaking";
  if (workload.progress.wanted === 0 && state.type !== "failed") return undefined;
  if (state.type === "failed" && state.wasHealthy) {
    const isExcused = !policy.haltOnFailure || (resumedAt?.get(pathOf(idOf(workload))) ?? 0) > state.at;
    return isExcused ? undefined : { standing: "failed" };
  }
  // A workload that was down or crashing before cannot be worse now, so only its recovery would tell anything.
  if (state.exempt || (isOwn(state) && !state.wasHealthy && !serves && now - state.at > patience)) return undefined;

  const newPods = podsOtherThan(seen.pods, stalePods);
  const hasNewPods = seen.pods ? newPods.length > 0 : !workload.progress.held;
  // Pods that a rollback has removed may have crashed before any pass saw them.
  if (phase === "held" && !hasNewPods && !rollout.undone) return undefined;
  const isStuck = phase === "held" || newPods.some(({ crashLooping }) => crashLooping);
  const stuckSince = isStuck ? state.at : (unplacedSince ?? Infinity);
  const dueAt = serves ? state.since + (state.soak ?? 0) : state.at;
  // A fix is tried on the workloads that failed, which count as such until it is proven.
  const standing = state.fixes && state.wasHealthy ? "failed" : "exposed";
  const isDown = isOwn(state) && !state.wasHealthy && workload.progress.available === 0;
  return {
    standing,
    serves: serves || undefined,
    isDown: isDown || undefined,
    stallsAt: Math.min(stuckSince + patience, dueAt + policy.rolloutTimeout),
  };
}

/** Since when some of its pods have had the new config without Restamp, until one of them has lasted a soak. */
function exposedByPodsSince({ changes, origin }: Restart, pods: Pod[], now: number): number | undefined {
  // Where it is unknown which write brought a change, a pod that started after the last one has it all the same.
  const changedAt = lowest(
    changes.map(({ writtenAt, source }) => (writtenAt ?? source?.touched)?.at ?? Infinity),
    Infinity,
  );
  // A container that has ended again and again may have done so since long before the change.
  const readAt = (pod: Pod): number => ((pod.lastCrash?.count ?? 0) > 1 ? pod.createdAt : lastReadConfigAt(pod));
  const exposed = pods.filter(
    (pod) => !pod.unplaced && readAt(pod) > changedAt && changes.some(({ id }) => readsLive(pod, id)),
  );
  const hasLasted = (pod: Pod): boolean => pod.ready && now - inStateSince(pod) >= (origin.soak ?? 0);
  return exposed.length === 0 || exposed.some(hasLasted) ? undefined : lowest(exposed.map(readAt), now);
}
