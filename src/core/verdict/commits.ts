import { second } from "../../util/duration.ts";
import type { VerdictData } from "../model/causes.ts";
import { type Exposure, exposureOf, joinSources, namesOf, type SourceList, toSourceList } from "../model/change.ts";
import type { DecisionContext } from "../model/policy.ts";
import { rollsByItself } from "../model/strategy.ts";
import type { Workload } from "../model/workload.ts";
import {
  type Commit,
  commitOf,
  deferredRestartOf,
  rolloutOf,
  type RolloutOrigin,
  stalePodsOf,
  type Stamp,
  type StartedRollout,
} from "../stamp/state.ts";
import { type Decision, withNote } from "./decision.ts";
import { driftOf, hasStrayToken } from "./drift.ts";
import { lastToken } from "./input.ts";
import { applyRules } from "./rules.ts";
import { type Evidence, evidenceOf } from "./stale-pods.ts";
import { afterEvents, type StampEvent } from "./transition.ts";

/*
 * Under `--git-repo` a restart spans several passes, and the stamp carries it from one to the next:
 *
 *   committed   the stamp still describes the old config, and its pending restart holds the token
 *   deferred    the token is not in the pod template yet; `stale` after --rollout-timeout
 *   restamped   the token has arrived, the stamp moves, and the rollout is followed like any other
 */

/** Corrects a decision for a commit that is on its way to the cluster, or has just arrived. */
export function followCommit(decision: Decision, evidence: Evidence): Decision {
  const { stamp, restart, events } = decision;
  if (!stamp) return decision;
  const next = afterEvents(stamp, events ?? []);
  const isUpToDate = events !== undefined && next?.pending.type === "none";
  if (isUpToDate && hasArrived(decision.workload, stamp, next.hash)) return arrived(decision, stamp, evidence);

  const commit = commitOf(stamp);
  if (!commit) return isUpToDate && !restart ? countStrayToken(decision, next, evidence) : decision;
  const isOnItsWay = (lastToken(evidence)?.count ?? 0) < commit.count;
  if (isUpToDate && !restart) {
    if (!isOnItsWay) return decision;
    const finished: Decision = { ...decision, events: [...events, { type: "rollout-finished" }], rollout: undefined };
    return withNote(finished, { type: "commit-will-roll", committedAt: commit.at });
  }

  const waiting = withCommitInFlight(decision, isOnItsWay, evidence);
  if (!restart) return { ...waiting, events: events?.filter(keepsRollout) };

  const ifDeferred = restart.ifDeferred.filter(keepsRollout);
  if (isOnItsWay && commit.hash === restart.token.hash && commit.count > stamp.count) {
    const verdict = { ...decision.verdict, ...whileUnsynced(commit, evidence) };
    return { ...waiting, verdict, restart: undefined, events: [...ifDeferred, { type: "commit-pushed", commit }] };
  }
  // The config has changed again, so pods with the committed token may have read any version. Counting the token
  // keeps it from being taken later as proof of this restart.
  const counted: StampEvent = { type: "token-counted", count: commit.count };
  return { ...waiting, restart: { ...restart, ifDeferred: [...ifDeferred, counted] } };
}

/** A commit holds a place in the budget until it is synced. No failure is blamed on it, since no pod has it yet. */
export function withCommitInFlight(decision: Decision, isOnItsWay: boolean, context: DecisionContext): Decision {
  const { workload, stamp, rollout } = decision;
  const commit = commitOf(stamp);
  if (!commit) return decision;
  if (!isOnItsWay) return { ...decision, proved: undefined, rollout: rollout && { ...rollout, sources: [] } };

  const state: StartedRollout = { type: "progressing", ...originOf(stamp!, toSourceList([]), commit.at, context) };
  const phase = context.now - commit.at > context.policy.rolloutTimeout ? "timed-out" : "rolling";
  // A commit of config that has changed again since proves nothing about the present version.
  const sources = decision.restart && decision.restart.token.hash !== commit.hash ? [] : changesOf(decision);
  const takesPlace = rollsByItself(state.strategy, workload);
  return { ...decision, proved: undefined, rollout: { state, phase: takesPlace ? phase : "held", sources } };
}

function changesOf({ verdict }: Decision): Exposure[] {
  return verdict.changes?.map(exposureOf) ?? [];
}

/** Until the token arrives, the state of the workload's pods says nothing about the committed rollout. */
function keepsRollout({ type }: StampEvent): boolean {
  return !type.startsWith("rollout-");
}

function whileUnsynced({ at }: Commit, { now, policy }: DecisionContext): Pick<VerdictData, "outcome" | "cause"> {
  const timeout = policy.rolloutTimeout;
  return now - at > timeout
    ? { outcome: "stale", cause: { type: "not-synced", committedAt: at, timeout } }
    : { outcome: "deferred", cause: { type: "awaiting-sync", committedAt: at } };
}

/** The template has a new token for today's config. The stamp may lack the commit, if a pass died after its push. */
function hasArrived({ template: { token } }: Workload, stamp: Stamp, hash: string): boolean {
  return token?.hash === hash && token.count > stamp.count && token.count >= (commitOf(stamp)?.count ?? 0);
}

function arrived(decision: Decision, stamp: Stamp, evidence: Evidence): Decision {
  const { workload, verdict } = decision;
  const sources = joinSources(toSourceList(verdict.changed), deferredRestartOf(stamp)?.sources);
  const events: StampEvent[] = [
    ...eventsBeforeArrival(decision, stamp, sources),
    { type: "token-counted", count: workload.template.token!.count },
    { type: "commit-arrived", origin: originOf(stamp, sources, evidence.now, evidence) },
  ];

  // By now the rollout may have finished or failed, which the budget and the halt must know in this same pass.
  const next = afterEvents(stamp, events)!;
  const drift = driftOf(next, evidence, evidence);
  const followed = applyRules(evidenceOf({ ...evidence, stamp: next, drift, recovered: false }));
  return {
    ...followed,
    stamp,
    events: [...events, ...(followed.events ?? [])],
    verdict: {
      outcome: "restamped",
      cause: { type: "synced" },
      changed: namesOf(sources),
      afterwards: followed.verdict,
    },
  };
}

/** Where the rules ask for the restart again they take every pod for stale. Only those from before the commit are. */
function eventsBeforeArrival({ restart, events = [] }: Decision, stamp: Stamp, sources: SourceList): StampEvent[] {
  if (!restart) return events;
  const recorded = [...restart.ifDeferred, ...events.filter(({ type }) => type === "sources-recorded")];
  const pending = deferredRestartOf(stamp);
  if (!pending || stalePodsOf(afterEvents(stamp, recorded))) return recorded;
  const at = (commitOf(stamp)?.at ?? pending.since) - second;
  return [...recorded, { type: "stale-pods-found", certainty: "known", sources, since: pending.since, at }];
}

function originOf(stamp: Stamp, sources: SourceList, at: number, { policy }: DecisionContext): RolloutOrigin {
  const { wasHealthy = true, keys, soak, byPods, supersedes } = rolloutOf(stamp) ?? {};
  return { at, strategy: policy.delegate!, sources, wasHealthy, keys, soak, byPods, supersedes };
}

/**
 * A stray token comes about when a pass dies after its push and the config then changes back. Unless the stamp counts
 * that token, it would later be taken as proof that the same change, made again, has been rolled out.
 */
function countStrayToken(decision: Decision, next: Stamp, { sources, now }: Evidence): Decision {
  const { workload } = decision;
  if (!hasStrayToken(workload, next)) return decision;

  const cause = { type: "stray-token" } as const;
  const events: StampEvent[] = [...decision.events!, { type: "token-counted", count: workload.template.token!.count }];
  const changed = Object.keys(next.recorded.sources).filter(
    (id) => (sources.found.get(id)?.touched?.at ?? 0) >= next.recordedAt,
  );
  // With no write since the stamp, the token is another cluster's. Answering it would make the two commit in turns for ever.
  if (changed.length === 0) return { ...decision, events, verdict: { outcome: "restamped", cause, changed } };

  const restart = { type: "changed", since: now, sources: toSourceList(changed), changedAt: next.recordedAt } as const;
  return {
    ...decision,
    events: [...events, { type: "restart-deferred", restart }],
    verdict: { outcome: "deferred", cause, changed },
    requeueAt: now,
  };
}
