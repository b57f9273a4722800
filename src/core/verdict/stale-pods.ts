import { second } from "../../util/duration.ts";
import { lowest } from "../../util/lists.ts";
import { type Change, namesOf, sourcesOf, toSourceList } from "../model/change.ts";
import { isUnseen } from "../model/source.ts";
import type { Pod } from "../model/workload.ts";
import { isWaived } from "../selection/dependencies.ts";
import { whyNotRerun } from "../selection/settings.ts";
import { earliest } from "../stamp/certificates.ts";
import { commitOf, type DeferredRestart, deferredRestartOf, stalePodsOf } from "../stamp/state.ts";
import { isRestored } from "./drift.ts";
import { isHashOfToday, lastToken, type VerdictInput } from "./input.ts";
import { hasByPin } from "./pinned.ts";
import { hasRunSince, isMounted, lastReadConfigAt, type PodsBehind, podsWithout, writtenAfter } from "./pod-age.ts";
import { observeRollout, type RolloutStatus } from "./rollout.ts";
import type { StalePodsFound } from "./transition.ts";

/** What a workload's pods show: which of them run old config, and how its last restart is going. */
export interface Evidence extends VerdictInput {
  status: RolloutStatus;
  /** The changes since the stamp, with the pods that may lack them. */
  behind: PodsBehind;
  /** At first sight, the pods that are older than a source's last write. */
  suspects: PodsBehind;
}

export function evidenceOf(input: VerdictInput): Evidence {
  const changes = [
    ...input.drift.changes.filter(({ unmounted }) => isMounted(unmounted, input.pods)),
    ...returnedChanges(input),
  ];
  return {
    ...input,
    status: observeRollout(input),
    behind: { changes, pods: podsWithout(changes, input) },
    suspects: writtenAfter(input.pods ?? [], input),
  };
}

/** The event that notes these pods in the stamp, so that later passes can follow them. */
export function recordStalePods(
  { pods, changes }: PodsBehind,
  certainty: StalePodsFound["certainty"],
  input: VerdictInput,
): StalePodsFound {
  const { stamp, now } = input;
  const times = changes.map(({ writtenAt }) => Math.min(writtenAt?.at ?? deferredRestartOf(stamp)?.since ?? now, now));
  return {
    type: "stale-pods-found",
    certainty,
    sources: sourcesOf(changes),
    since: lowest(times, now),
    expiresAt: earliest(changes.map(({ expiresAt }) => expiresAt)),
    pods: input.pods && { stale: pods, all: input.pods },
    at: now,
  };
}

/**
 * Whether Restamp already restarted the workload for the config with this hash, and a rollback, a self-heal or an
 * operator then wound the stamp back. If so, the event has the pods that outlived that restart.
 */
export function findUndoneRestart(input: VerdictInput, hash: string): StalePodsFound | undefined {
  const { stamp, revisions = [], pods, drift, now } = input;
  const token = lastToken(input);
  if (!token || token.count <= (stamp?.count ?? 0) || !isHashOfToday(token.hash, hash, input)) return undefined;
  // A later commit followed this one, so its pods may have started with the config in between.
  if (token.count < (commitOf(stamp)?.count ?? 0)) return undefined;

  const withToken = revisions.filter(({ template }) => template.token?.count === token.count);
  const times = withToken.map(({ createdAt }) => createdAt);
  const restartedAt = lowest(times, now);
  const outlived = (pod: Pod): boolean =>
    pod.createdAt <= restartedAt && !withToken.some(({ name }) => name === pod.revision);
  return {
    type: "stale-pods-found",
    certainty: "known",
    sources: toSourceList((stamp ? drift.changes : drift.firstSight).map(({ id }) => id)),
    since: restartedAt,
    pods: pods && { stale: (stamp ? podsWithout(drift.changes, input) : pods).filter(outlived), all: pods },
    at: now,
  };
}

/** A restart that first sight called for and that was deferred is still due while those pods live. */
export function pendingFromFirstSight(evidence: Evidence): Change[] {
  const pending = deferredRestartOf(evidence.stamp);
  const isDue = pending?.type === "first-sight" && (!evidence.pods || stalePodsOf(evidence.status.stamp));
  // The write came before the wait began, so a CronJob that has run since then has read it.
  const hasRun = isDue && hasRunSince({ writtenAt: { at: pending.since + second } }, evidence);
  return isDue && !hasRun && !whyNotRerun(evidence.workload, evidence.policy)
    ? stillPending(pending, "unseen", evidence)
    : [];
}

/** Sources that went back to what the stamp says while a restart was pending. They count only if a pod may have read them. */
function returnedChanges(input: VerdictInput): Change[] {
  const { stamp, drift, pods, policy } = input;
  const pending = deferredRestartOf(stamp);
  if (pending?.type !== "changed") return [];
  const neverLeft = (pod: Pod, change: Change): boolean =>
    hasByPin(pod, change, input) ?? (policy.trustPodAge && lastReadConfigAt(pod) < (pending.changedAt ?? -Infinity));
  const differing = [...drift.changes, ...(isRestored(input.workload, stamp) ? drift.firstSight : [])];
  return stillPending(pending, "returned", input).filter(
    (change) => !differing.some(({ id }) => id === change.id) && !pods?.every((pod) => neverLeft(pod, change)),
  );
}

/** Ignoring or excluding a source, or editing it out of the workload, calls off the restart that was pending for it. */
function stillPending({ sources }: DeferredRestart, how: Change["how"], input: VerdictInput): Change[] {
  return namesOf(sources).flatMap((id) => {
    const dependency = input.dependencies.find((each) => each.id === id);
    // A source that appeared and vanished again is no dependency either, but the stamp never recorded it.
    const isWanted = dependency
      ? !isWaived(dependency)
      : !input.stamp!.recorded.sources[id] && !isUnseen(id, input.sources);
    return isWanted ? [{ id, how, source: dependency?.source, inUse: dependency?.keys }] : [];
  });
}
