import { minute, second } from "../../util/duration.ts";
import { type Change, describeChanges } from "../model/change.ts";
import type { Verdict } from "../model/outcome.ts";
import { isWaived } from "../selection/dependencies.ts";
import { ledgerOf } from "../stamp/record.ts";
import { fitForStamp, type Stamp, stampVersion } from "../stamp/schema.ts";
import type { Case } from "./case.ts";
import { type Decision, defer } from "./decision.ts";
import { type Aftermath, follow, inFlight, suspectedStale, verdictAfter } from "./follow.ts";
import { finding, noting } from "./old-pods.ts";
import { owing, returnedChanges, stillOwedFromFirstSight } from "./owed.ts";
import { awaitsFirstPod, lastingPods, podsAlreadyHave, podsWithout, writtenAfterPods } from "./pod-age.ts";
import { restarting } from "./restart.ts";
import { findUndone, lastToken } from "./rollback.ts";

export const deployStarting = "deploy-starting";
const longestWaitForPod = minute;

/** A case, with the two stamps that a rule can start from. */
interface Hearing extends Case {
  aftermath: Aftermath;
  /** Leaves the workload alone, and has what pacing needs to know of it. */
  undecided: Omit<Decision, "verdict">;
  /** The stamp as it stands, less what is over. */
  kept: Stamp | undefined;
  /** The stamp for the config as it is now. */
  next: Stamp;
  changes: Change[];
}

/** Rules 3 to 7 of the verdict: the first that applies. */
export function decide(known: Case): Decision {
  const hearing = prepare(known);
  return undone(hearing) ?? changed(hearing) ?? firstSight(hearing) ?? podsHaveIt(hearing) ?? unchanged(hearing);
}

function prepare(known: Case): Hearing {
  const { subject, stamp, drift, dependencies, revisions, now } = known;
  const waived = stamp?.old?.sources.every((id) => dependencies.some((each) => each.id === id && isWaived(each)));
  const aftermath = follow(waived ? { ...known, stamp: { ...stamp!, old: undefined } } : known);
  const { old, rollout } = aftermath;
  const kept = stamp && { ...stamp, old, rollout };
  const next: Stamp =
    kept && !drift.outdated && !kept.owed
      ? kept
      : {
          v: stampVersion,
          ...ledgerOf(subject.rules.all, dependencies, stamp, known),
          count: Math.max(
            stamp?.count ?? 0,
            stamp?.owed?.sent?.count ?? 0,
            lastToken(subject.workload, revisions)?.count ?? 0,
          ),
          at: now,
          template: subject.workload.template.fingerprint,
          old,
          rollout,
          restarts: stamp?.restarts,
        };
  const undecided = { subject, rollout: inFlight(aftermath, dependencies, drift.changes), restarts: stamp?.restarts };
  return { ...known, aftermath, undecided, kept, next, changes: [...drift.changes, ...returnedChanges(known)] };
}

/** Restarting again would be a fight with whatever wound the last restart back. */
function undone(hearing: Hearing): Decision | undefined {
  const outlived = hearing.drift.outdated && findUndone(hearing, hearing.next.hash);
  if (!outlived) return undefined;
  const verdict = restamped("undone", "it was already restarted for this config", hearing.drift.changes);
  return { ...hearing.undecided, verdict, stamp: noting(withSuspects(hearing), outlived, hearing) };
}

function changed(hearing: Hearing): Decision | undefined {
  const { changes, kept, now } = hearing;
  if (!kept || changes.length === 0 || podsAlreadyHave(changes, hearing)) return undefined;

  const postponed = { ...kept, owed: owing(changes, hearing) };
  const decision = restarting(hearing.undecided, changes, { stamp: withLaggards(hearing), postponed }, hearing);
  if (now >= postponed.owed.since + longestWaitForPod || !awaitsFirstPod(changes, hearing)) return decision;
  return defer(decision, { cause: deployStarting, why: "a deploy is about to start new pods", until: now + second });
}

/** With no stamp to compare, a pod older than a source's last write is all there is to go on. */
function firstSight(hearing: Hearing): Decision | undefined {
  const { installedAt = Infinity, now, policy, kept, drift, undecided } = hearing;
  const older = writtenAfterPods(hearing, lastingPods(hearing));
  const found = finding(older.pods, older.changes, hearing);
  const fellBetweenPasses = ({ proof }: Change): boolean =>
    proof!.at > installedAt && now - proof!.at < policy.firstSightWindow;
  const missed = [
    ...older.changes.filter(fellBetweenPasses),
    ...stillOwedFromFirstSight(hearing, hearing.aftermath.old !== undefined),
  ];

  if (missed.length > 0) {
    const stamp = noting(withLaggards(hearing), found, hearing);
    const owed = { since: kept?.owed?.since ?? now, sources: fitForStamp(missed.map(({ id }) => id)) };
    // A stamp that already owes this restart is left as it is, so that waiting costs no writes.
    const postponed = kept && !drift.outdated ? kept : { ...stamp, owed };
    return restarting(undecided, missed, { stamp, postponed }, hearing);
  }
  if (older.changes.length === 0) return undefined;
  return { ...undecided, verdict: suspectedStale(found, older.pods), stamp: withLaggards(hearing) };
}

function podsHaveIt(hearing: Hearing): Decision | undefined {
  const { changes, pods, undecided } = hearing;
  if (changes.length === 0) return undefined;
  const reason = `${describeChanges(changes)}, and ${pods?.length ? "its pods already have it" : "it has no pods"}`;
  const decision = { ...undecided, verdict: restamped("pods-current", reason, changes), stamp: withLaggards(hearing) };
  // A deploy that corrects the config has replaced the rollout that failed, and is not to blame for it.
  const corrects =
    decision.stamp.rollout?.failed && changes.some(({ id }) => decision.stamp.rollout!.sources.includes(id));
  return corrects ? { ...decision, rollout: undefined, stamp: { ...decision.stamp, rollout: undefined } } : decision;
}

function unchanged(hearing: Hearing): Decision {
  return { ...hearing.undecided, verdict: whyUnchanged(hearing), stamp: withLaggards(hearing) };
}

function whyUnchanged(hearing: Hearing): Verdict {
  const { stamp, drift, recovered } = hearing;
  if (!stamp || drift.firstSight.length > 0) {
    const reason = stamp ? "it depends on new sources or keys" : "first sight: stamped without a restart";
    return { outcome: "adopted", cause: "first-sight", reason, changed: [] };
  }
  if (drift.outdated) return restamped("follows", "its sources differ in no way that calls for a restart", []);
  if (stamp.owed) return restamped("no-longer-owed", "no pod needs the restart that was put off", []);
  if (recovered) return restamped("recovered", "its stamp was restored from its revisions", []);
  return verdictAfter(hearing.aftermath, hearing);
}

/** The next stamp, with a note of the pods that may lack something, even those that a rollout has yet to replace. */
function withLaggards(hearing: Hearing): Stamp {
  const { changes } = hearing;
  return noting(withSuspects(hearing), finding(podsWithout(changes, hearing), changes, hearing), hearing);
}

/** Only suspects: the write may have been to a label alone, as when a chart's version is bumped. */
function withSuspects(hearing: Hearing): Stamp {
  const { pods, changes } = writtenAfterPods(hearing);
  return noting(hearing.next, { ...finding(pods, changes, hearing), suspected: true }, hearing);
}

function restamped(cause: string, reason: string, changes: Change[]): Verdict {
  return { outcome: "restamped", cause, reason, changed: changes.map(({ id }) => id) };
}
