import { describeChanges } from "../../core/model/change.ts";
import { unchanged } from "../../core/model/outcome.ts";
import type { DecisionContext } from "../../core/model/policy.ts";
import { fitForStamp, formatStamp, type Owed, parseStamp, type Stamp } from "../../core/stamp/schema.ts";
import type { Decision, InFlight, Restart } from "../../core/verdict/decision.ts";
import { lastToken, newestStamp } from "../../core/verdict/rollback.ts";
import { judge } from "../../core/verdict/verdict.ts";
import { rollsByItself, wayCalled } from "../../core/verdict/ways.ts";
import { formatDuration, second } from "../../util/duration.ts";
import { unique } from "../../util/lists.ts";
import { abridged, isoTime } from "../../util/text.ts";
import type { Evidence } from "../courier.ts";

/*
 * A restart through Git spans several passes, and the stamp carries it from one to the next:
 *
 *   committed   the stamp still describes the old config, and `owed.sent` holds the token
 *   deferred    the token is not in the pod template yet; `stale` after --rollout-timeout
 *   restamped   the token has arrived, the stamp moves, and the rollout is followed like any other
 */

export const awaitingSync = "awaiting-sync";
export const synced = "synced";

type Sent = NonNullable<Owed["sent"]>;

/** With the other ways to restart, a change of the pod template is not what replaces the pods. */
export function goesThroughGit(via: string): boolean {
  return wayCalled(via).writesToken === true || via === "lender";
}

export function review(decision: Decision, circumstances: DecisionContext, evidence: Evidence): Decision {
  const { workload } = decision.subject;
  const { now } = circumstances;
  const revisions = evidence.history?.revisions;
  const earlier = newestStamp(parseStamp(workload.stampText, now).stamp, workload, revisions, now);
  if (earlier && hasArrived(decision, earlier)) return arrived(decision, earlier, circumstances, evidence);

  const sent = earlier?.owed?.sent;
  if (!earlier || !sent) return (earlier && strayToken(decision, earlier, evidence, now)) ?? toCommit(decision);
  const isUnderWay = (lastToken(workload, revisions)?.count ?? 0) < sent.count;
  const { restart, stamp, verdict } = decision;
  if (stamp && !stamp.owed && !restart) {
    if (!isUnderWay) return decision;
    const reason = `${verdict.reason}; the commit of ${isoTime(sent.at)} will still roll it once`;
    return {
      ...decision,
      verdict: { ...verdict, reason },
      stamp: { ...stamp, rollout: undefined },
      rollout: undefined,
    };
  }

  // The stamp describes config that the commit was to replace, so no failure may be blamed on that.
  const rollout = isUnderWay
    ? placeOf(decision, earlier, sent, circumstances)
    : decision.rollout && { ...decision.rollout, sources: [] };
  const pending = (each: Stamp): Stamp => ({ ...each, rollout: earlier.rollout });
  if (!restart) return { ...decision, rollout, stamp: stamp && pending(stamp) };

  const postponed = pending(restart.postponed);
  if (isUnderWay && sent.hash === restart.token.hash && sent.count > earlier.count) {
    return waiting({ ...decision, rollout, stamp: owingCommit(postponed, sent) }, restart, sent, circumstances);
  }
  // The config has moved on, so pods that carry the committed token may have read any version. Counting it says so.
  return toCommit({ ...decision, rollout, restart: { ...restart, postponed: { ...postponed, count: sent.count } } });
}

/** What to write once the token is in the repository. */
export function committed(decision: Decision, where: string, now: number): Decision {
  const { restart, stamp, verdict } = decision;
  const { postponed, token } = restart!;
  const rollout = { ...stamp!.rollout!, via: "git" };
  return {
    ...decision,
    verdict: { ...verdict, reason: `${verdict.reason}; ${where}` },
    stamp: owingCommit({ ...postponed, rollout, restarts: stamp!.restarts }, { ...token, at: now }),
  };
}

/** Takes a review back, for `--git-fallback patch`. */
export function patchedInstead(decision: Decision, why: string): Decision {
  const { restart, stamp, verdict } = decision;
  return {
    ...decision,
    verdict: { ...verdict, outcome: "restarted", reason: `${verdict.reason}; patched directly, because ${why}` },
    restart: { ...restart!, via: stamp!.rollout!.via },
  };
}

function toCommit(decision: Decision): Decision {
  const { restart, verdict } = decision;
  if (!restart || !goesThroughGit(restart.via)) return decision;
  return { ...decision, verdict: { ...verdict, outcome: "committed" }, restart: { ...restart, via: "git" } };
}

function owingCommit(stamp: Stamp, sent: Sent): Stamp {
  return { ...stamp, owed: { ...stamp.owed!, sent } };
}

/** A commit holds a place in the budget until it is synced. */
function placeOf({ subject }: Decision, { rollout }: Stamp, { at }: Sent, { now, policy }: DecisionContext): InFlight {
  const state = now - at > policy.rolloutTimeout ? "timed-out" : "rolling";
  const takesPlace = rollsByItself("git", subject.workload);
  return { at, via: "git", healthy: rollout?.healthy ?? true, sources: [], state: takesPlace ? state : "held" };
}

function waiting(decision: Decision, restart: Restart, { at }: Sent, { now, policy }: DecisionContext): Decision {
  const commit = `${describeChanges(restart.changes)}; the commit of ${isoTime(at)}`;
  const late = `${commit} has not reached the cluster in ${formatDuration(policy.rolloutTimeout)}`;
  const standing =
    now - at > policy.rolloutTimeout
      ? ({ outcome: "stale", cause: "not-synced", reason: late } as const)
      : ({ outcome: "deferred", cause: awaitingSync, reason: `${commit} awaits a sync` } as const);
  return { ...decision, verdict: { ...decision.verdict, ...standing }, restart: undefined };
}

/** The template has a new token for today's config. `sent` may be missing, if a pass died after its push. */
function hasArrived({ subject, stamp }: Decision, earlier: Stamp): boolean {
  const { token } = subject.workload.template;
  if (!token || !stamp || stamp.owed || token.hash !== stamp.hash) return false;
  return token.count > earlier.count && token.count >= (earlier.owed?.sent?.count ?? 0);
}

function arrived(decision: Decision, earlier: Stamp, circumstances: DecisionContext, evidence: Evidence): Decision {
  const { subject, restart, verdict } = decision;
  const { owed } = earlier;
  const sources = fitForStamp(unique([...verdict.changed, ...(owed?.sources ?? [])]));
  // Where the stamp already had today's config, the verdict asks for a restart again, and takes every pod for old.
  const beforeCommit = owed && { until: (owed.sent?.at ?? owed.since) - second, since: owed.since, sources };
  const stamp: Stamp = {
    ...decision.stamp!,
    count: subject.workload.template.token!.count,
    old: restart ? (restart.postponed.old ?? beforeCommit) : decision.stamp!.old,
    rollout: { at: circumstances.now, via: "git", sources, healthy: earlier.rollout?.healthy ?? true },
    restarts: earlier.restarts,
  };

  // By now the rollout may have finished or failed, which the budget and the halt must know in this very pass.
  const stamped = { ...subject, workload: { ...subject.workload, stampText: formatStamp(stamp) } };
  const followed = judge(stamped, evidence.sources, circumstances, evidence.history)!;
  const state = followed.verdict.cause === unchanged ? "it has rolled out" : followed.verdict.reason;
  const reason = `the commit for ${abridged(sources)} has arrived; ${state}`;
  return { ...followed, subject, verdict: { outcome: "restamped", cause: synced, reason, changed: sources } };
}

/**
 * The template has a token that the stamp never heard of, for config that is not today's: a pass died after its push,
 * and the config changed back. Unless the stamp counts that token, it would vouch for the same change made again.
 */
export function strayToken(
  decision: Decision,
  earlier: Stamp,
  { sources }: Evidence,
  now: number,
): Decision | undefined {
  const { subject, restart, verdict } = decision;
  const { token } = subject.workload.template;
  const kept = decision.stamp ?? (verdict.cause === unchanged ? earlier : undefined);
  if (!token || !kept || restart || kept.owed || token.count <= kept.count || token.hash === kept.hash)
    return undefined;

  const stamp = { ...kept, count: token.count };
  // With no write since the stamp the token is someone else's, and two clusters on one path would answer each other.
  const written = Object.keys(kept.sources).filter((id) => (sources.found.get(id)?.touched?.at ?? 0) >= kept.at);
  const cause = "stray-token";
  const reason = "a commit for other config has arrived";
  if (written.length === 0)
    return { ...decision, stamp, verdict: { outcome: "restamped", cause, reason, changed: [] } };
  return {
    ...decision,
    stamp: { ...stamp, owed: { since: now, from: kept.at, sources: fitForStamp(written) } },
    verdict: {
      outcome: "deferred",
      cause,
      reason: `${reason}, so its pods may have another version of ${abridged(written)}`,
      changed: written,
    },
    requeueAt: now,
  };
}
