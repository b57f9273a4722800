import { second } from "../../util/duration.ts";
import { highest, unique } from "../../util/lists.ts";
import { describeFailure } from "../model/causes.ts";
import { joinSources, namesOf, type SourceList } from "../model/change.ts";
import type { CheckState } from "../model/check.ts";
import type { Pod } from "../model/workload.ts";
import { earliest } from "../stamp/certificates.ts";
import { type ChangeRecord, longestDetail, mostNamedPods } from "../stamp/schema.ts";
import {
  type Commit,
  commitOf,
  type DeferredRestart,
  deferredRestartOf,
  type Failure,
  type KubeletCache,
  none,
  type PendingRestart,
  podTag,
  rolloutOf,
  type RolloutOrigin,
  staleAmong,
  type StalePods,
  type Stamp,
} from "../stamp/state.ts";

/** As many as the flapping gate needs. */
export const restartsRemembered = 5;
/** How long after a second began a pod can still be given that second as its creation time. */
const creationLag = 5 * second;

/** Something that happened to a workload, or that a pass found out about it. */
export type StampEvent =
  | SourcesRecorded
  | StalePodsFound
  | { type: "stale-pods-gone" }
  | { type: "restart-deferred"; restart: DeferredRestart }
  | { type: "commit-pushed"; commit: Commit }
  /** Restamp issued a token with this count, or found one on the pod template. */
  | { type: "token-counted"; count: number }
  | { type: "restart-started"; origin: RolloutOrigin; records?: ChangeRecord[]; good?: string }
  | { type: "admission-rolled" }
  /** Another system began to replace the pods: a deploy, or the GitOps tool that applied a committed token. */
  | { type: "rollout-followed"; origin: RolloutOrigin }
  | { type: "second-step-made" }
  | { type: "reload-accepted"; endpoint: string }
  | { type: "reload-undelivered"; why: string }
  | { type: "rollout-served"; since: number }
  | { type: "rollout-checked"; checks: CheckState[] }
  | { type: "rollout-soaked"; at: number }
  | ({ type: "rollout-failed" } & Failure)
  | { type: "rollout-recovered"; at: number }
  | { type: "rollout-finished" };

export interface SourcesRecorded extends Pick<Stamp, "recorded" | "hash" | "recordedAt" | "template" | "count"> {
  type: "sources-recorded";
}

export interface StalePodsFound {
  type: "stale-pods-found";
  certainty: "known" | "suspected";
  sources: SourceList;
  since: number;
  /** Absent where pods cannot be read. Then every pod that was created up to `at` counts as stale. */
  pods?: { stale: Pod[]; all: Pod[] };
  at: number;
  /** The composite hash of the config that these pods run. */
  hash?: string;
  expiresAt?: number;
  cache?: KubeletCache;
}

/** The only function that changes a stamp. */
export function transition(stamp: Stamp | undefined, event: StampEvent): Stamp {
  if (event.type === "sources-recorded") {
    const { recorded, hash, recordedAt, template, count } = event;
    const { rollout = none, stalePods = none, restarts = [], last, good, provenEndpoint } = stamp ?? {};
    // A deploy gets the live sources, so it may need a rollback of its own.
    const rolledBackAt = stamp?.template === template ? stamp.rolledBackAt : undefined;
    const kept = { rollout, stalePods, restarts, last, good, rolledBackAt, provenEndpoint };
    return { recorded, hash, recordedAt, template, count, pending: none, ...kept };
  }
  if (!stamp) throw new Error(`${event.type} needs a stamp`);

  const rollout = rolloutOf(stamp);
  switch (event.type) {
    case "stale-pods-found":
      return { ...stamp, stalePods: withStalePods(stamp.stalePods, event) };
    case "stale-pods-gone":
      return { ...stamp, stalePods: none };
    case "restart-deferred":
      return { ...stamp, pending: withDeferred(stamp, event.restart) };
    case "commit-pushed":
      return { ...stamp, pending: { type: "committed", restart: deferredRestartOf(stamp)!, commit: event.commit } };
    case "token-counted":
      return { ...stamp, count: event.count };
    case "restart-started": {
      const { origin } = event;
      const restarts = [...stamp.restarts, origin.at].slice(-restartsRemembered);
      const last = { at: origin.at, via: origin.strategy.name, changes: event.records ?? [] };
      const good = event.good ? { hash: event.good, until: origin.at } : stamp.good;
      const restarted = {
        ...stamp,
        restarts,
        last,
        good,
        rolledBackAt: origin.isRollback ? origin.at : stamp.rolledBackAt,
      };
      if (origin.strategy.twoStep) return { ...restarted, rollout: { type: "requested", ...origin } };
      return progressing(restarted, origin);
    }
    case "admission-rolled":
      return { ...stamp, admissionRolled: true };
    case "rollout-followed":
      return progressing(stamp, event.origin);
    case "second-step-made":
      return rollout ? progressing(stamp, rollout) : stamp;
    case "reload-accepted":
      return { ...stamp, provenEndpoint: event.endpoint };
    case "reload-undelivered":
      return rollout?.type === "progressing" ? { ...stamp, rollout: { ...rollout, undelivered: event.why } } : stamp;
    case "rollout-recovered":
      // The rollout starts afresh, so that the crashes it has recovered from do not fail it again.
      return rollout ? progressing(ended(stamp, "recovered"), { ...rollout, at: event.at }) : stamp;
    case "rollout-served":
      return rollout ? { ...stamp, rollout: { ...rollout, type: "soaking", since: event.since } } : stamp;
    case "rollout-checked":
      return rollout ? { ...stamp, rollout: { ...rollout, checks: event.checks } } : stamp;
    case "rollout-soaked":
      return rollout
        ? { ...ended(stamp, "completed"), rollout: { ...rollout, type: "watching", since: event.at } }
        : stamp;
    case "rollout-failed": {
      const { failure, detail } = event;
      return rollout
        ? {
            ...ended(stamp, "failed", describeFailure(event)),
            rollout: { ...rollout, type: "failed", failure, detail },
          }
        : stamp;
    }
    case "rollout-finished":
      return { ...ended(stamp, "completed"), rollout: none };
  }
}

export function afterEvents(stamp: Stamp | undefined, events: StampEvent[]): Stamp | undefined {
  return events.reduce<Stamp | undefined>(transition, stamp);
}

/** Where nobody replaces pods, as after a Job or a webhook call, there is nothing to follow. */
function progressing(stamp: Stamp, origin: RolloutOrigin): Stamp {
  if (origin.strategy.replacedBy === "nobody") return { ...ended(stamp, "completed"), rollout: none, stalePods: none };
  return { ...stamp, rollout: { ...origin, type: "progressing" } };
}

/** Notes how the last restart ended. Coming to an end later does not undo a failure. */
function ended(stamp: Stamp, how: "completed" | "failed" | "recovered", detail?: string): Stamp {
  const { last } = stamp;
  if (!last || (how === "completed" && last.ended)) return stamp;
  return { ...stamp, last: { ...last, ended: how, detail: detail?.slice(0, longestDetail) ?? last.detail } };
}

/** A restart that is already pending keeps its start, and gains the new sources. */
function withDeferred(stamp: Stamp, restart: DeferredRestart): PendingRestart {
  const [earlier, commit] = [deferredRestartOf(stamp), commitOf(stamp)];
  if (!earlier) return restart;
  const merged: DeferredRestart = {
    type: "changed",
    since: earlier.since,
    sources: joinSources(earlier.sources, restart.sources),
    changedAt: earlier.changedAt,
    to: restart.to,
  };
  return commit ? { type: "committed", restart: merged, commit } : merged;
}

function withStalePods(earlier: StalePods, found: StalePodsFound): StalePods {
  const { certainty, sources, since, pods, at, hash, cache } = found;
  if (pods?.stale.length === 0 || namesOf(sources).length === 0) return earlier;

  const stale = pods && unique([...pods.stale, ...staleAmong(pods.all, earlier)]);
  const createdUntil = highest(stale?.map(({ createdAt }) => createdAt) ?? [], at);
  const last = stale?.filter(({ createdAt }) => createdAt === createdUntil) ?? [];
  // Creation times have whole seconds. Where a pod with the new config may share the last second, name the stale ones.
  const isShared =
    at - createdUntil < creationLag || pods?.all.some((pod) => pod.createdAt === createdUntil && !last.includes(pod));
  const before = earlier.type === "none" ? undefined : earlier;
  return {
    type: earlier.type === "known" ? "known" : certainty,
    createdUntil,
    lastSecond: stale && isShared && last.length <= mostNamedPods ? last.map(podTag) : undefined,
    since: Math.min(since, before?.since ?? Infinity),
    sources: joinSources(sources, before?.sources),
    hash: before ? undefined : hash,
    expiresAt: earliest([found.expiresAt, before?.expiresAt]),
    cache: cache ?? (before?.cache && !before.cache.isDoubtful ? { nodes: before.cache.nodes } : undefined),
  };
}
