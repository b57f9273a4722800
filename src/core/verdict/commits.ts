import { second } from "../../util/duration.ts";
import type { VerdictData } from "../model/causes.ts";
import { exposuresIn, joinSources, namesOf, type SourceList, toSourceList } from "../model/change.ts";
import type { DecisionContext } from "../model/policy.ts";
import { rollsByItself } from "../model/strategy.ts";
import {
  type Commit,
  commitOf,
  deferredRestartOf,
  ownRolloutOf,
  type RolloutOrigin,
  stalePodsOf,
  type Stamp,
  type StartedRollout,
} from "../stamp/state.ts";
import {
  type ActiveRollout,
  bringsHash,
  type Decision,
  eventsOf,
  recording,
  restartOf,
  withNote,
  withRollout,
} from "./decision.ts";
import { driftOf, hasStrayToken } from "./drift.ts";
import { isHashOfToday, lastToken } from "./input.ts";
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
  const { stamp } = decision.seen;
  if (!stamp) return decision;
  const [restart, events] = [restartOf(decision), eventsOf(decision)];
  const next = afterEvents(stamp, events ?? []);
  const isUpToDate = events !== undefined && next?.pending.type === "none";
  if (isUpToDate && hasArrived(stamp, next.hash, evidence)) return arrived(decision, stamp, evidence);

  const commit = commitOf(stamp);
  if (!commit) return isUpToDate && !restart ? countStrayToken(decision, next, evidence) : decision;
  const isOnItsWay = (lastToken(evidence)?.count ?? 0) < commit.count;
  if (isUpToDate && !restart) {
    if (!isOnItsWay) return decision;
    const finished = withRollout(
      { ...decision, action: recording([...events, { type: "rollout-finished" }]) },
      undefined,
    );
    return withNote(finished, { type: "commit-will-roll", committedAt: commit.at });
  }

  const waiting = withCommitInFlight(decision, isOnItsWay, evidence);
  if (!restart) return { ...waiting, action: recording(events?.filter(keepsRollout)) };
  const ifDeferred = restart.ifDeferred.filter(keepsRollout);
  if (isOnItsWay && bringsHash(restart, commit.hash) && commit.count > stamp.count) {
    return {
      ...waiting,
      seen: { ...waiting.seen, needs: undefined },
      verdict: { ...decision.verdict, ...whileUnsynced(commit, evidence) },
      action: recording([...ifDeferred, { type: "commit-pushed", commit }]),
    };
  }
  // The config has changed again, so pods with the committed token may have read any version. Counting the token
  // keeps it from being taken later as proof of this restart.
  const counted: StampEvent = { type: "token-counted", count: commit.count };
  return { ...waiting, action: { ...restart, ifDeferred: [...ifDeferred, counted] } };
}

/** A commit holds a place in the budget until it is synced. No failure is blamed on it, since no pod has it yet. */
export function withCommitInFlight(decision: Decision, isOnItsWay: boolean, context: DecisionContext): Decision {
  const { workload, seen, verdict } = decision;
  const commit = commitOf(seen.stamp);
  if (!commit) return decision;
  const following = (rollout: ActiveRollout | undefined): Decision => ({
    ...decision,
    seen: { ...seen, proved: undefined, rollout },
  });
  if (!isOnItsWay) return following(seen.rollout && { ...seen.rollout, sources: [] });

  const state: StartedRollout = { ...originOf(seen.stamp!, toSourceList([]), commit.at, context), type: "progressing" };
  const isLate = context.now - commit.at > context.policy.rolloutTimeout;
  const phase = !rollsByItself(state.strategy, workload) ? "held" : isLate ? "timed-out" : "rolling";
  // A commit of config that has changed again since proves nothing about the present version.
  const [restart, exposures] = [restartOf(decision), exposuresIn(verdict.changes ?? [])];
  const isOutdated = restart && !bringsHash(restart, commit.hash);
  return following({ state, phase, sources: isOutdated ? [] : exposures, outdated: isOutdated ? exposures : [] });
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
function hasArrived(stamp: Stamp, hash: string, evidence: Evidence): boolean {
  const { token } = evidence.workload.template;
  const isNew = token && token.count > stamp.count && token.count >= (commitOf(stamp)?.count ?? 0);
  return isNew === true && isHashOfToday(token.hash, hash, evidence);
}

function arrived(decision: Decision, stamp: Stamp, evidence: Evidence): Decision {
  const { workload, verdict } = decision;
  const sources = joinSources(toSourceList(verdict.changed), deferredRestartOf(stamp)?.sources);
  const events: StampEvent[] = [
    ...eventsBeforeArrival(decision, stamp, sources),
    { type: "token-counted", count: workload.template.token!.count },
    { type: "rollout-followed", origin: originOf(stamp, sources, evidence.now, evidence) },
  ];

  // By now the rollout may have finished or failed, which the budget and the halt must know in this same pass.
  const next = afterEvents(stamp, events)!;
  const drift = driftOf(next, evidence, evidence);
  const followed = applyRules(evidenceOf({ ...evidence, stamp: next, drift, recovered: false }));
  return {
    ...followed,
    seen: { ...followed.seen, stamp },
    action: recording([...events, ...(eventsOf(followed) ?? [])]),
    verdict: {
      outcome: "restamped",
      cause: { type: "synced" },
      changed: namesOf(sources),
      afterwards: followed.verdict,
    },
  };
}

/** Where the rules ask for the restart again they take every pod for stale. Only those from before the commit are. */
function eventsBeforeArrival(decision: Decision, stamp: Stamp, sources: SourceList): StampEvent[] {
  const [restart, events = []] = [restartOf(decision), eventsOf(decision)];
  if (!restart) return events;
  const recorded = [...restart.ifDeferred, ...events.filter(({ type }) => type === "sources-recorded")];
  const pending = deferredRestartOf(stamp);
  if (!pending || stalePodsOf(afterEvents(stamp, recorded))) return recorded;
  const at = (commitOf(stamp)?.at ?? pending.since) - second;
  return [...recorded, { type: "stale-pods-found", certainty: "known", sources, since: pending.since, at }];
}

function originOf(stamp: Stamp, sources: SourceList, at: number, { policy }: DecisionContext): RolloutOrigin {
  const committed: Partial<RolloutOrigin> = ownRolloutOf(stamp) ?? {};
  return { wasHealthy: true, ...committed, at, strategy: policy.delegate!, sources };
}

/**
 * A stray token comes about when a pass dies after its push and the config then changes back. Unless the stamp counts
 * that token, it would later be taken as proof that the same change, made again, has been rolled out.
 */
function countStrayToken(decision: Decision, next: Stamp, { sources, now }: Evidence): Decision {
  const { workload } = decision;
  if (!hasStrayToken(workload, next)) return decision;

  const cause = { type: "stray-token" } as const;
  const events: StampEvent[] = [
    ...eventsOf(decision)!,
    { type: "token-counted", count: workload.template.token!.count },
  ];
  const changed = Object.keys(next.recorded.sources).filter(
    (id) => (sources.found.get(id)?.touched?.at ?? 0) >= next.recordedAt,
  );
  // With no write since the stamp, the token is another cluster's. Answering it would make the two commit in turns for ever.
  if (changed.length === 0)
    return { ...decision, action: recording(events), verdict: { outcome: "restamped", cause, changed } };

  const restart = { type: "changed", since: now, sources: toSourceList(changed), changedAt: next.recordedAt } as const;
  return {
    ...decision,
    action: recording([...events, { type: "restart-deferred", restart }]),
    verdict: { outcome: "deferred", cause, changed },
    requeueAt: now,
  };
}
