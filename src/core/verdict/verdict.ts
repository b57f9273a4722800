import { abridged } from "../../util/text.ts";
import { stampKey } from "../model/names.ts";
import type { Verdict } from "../model/outcome.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { Sources } from "../model/source.ts";
import type { History } from "../model/workload.ts";
import { dependenciesOf, describeMissing, missingFor, unreadableFor } from "../selection/dependencies.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { compare } from "../stamp/diff.ts";
import { parseStamp, type Stamp } from "../stamp/schema.ts";
import { decide } from "./decide.ts";
import type { Decision } from "./decision.ts";
import { follow, inFlight, nothingChanged } from "./follow.ts";
import { newestStamp } from "./rollback.ts";

/**
 * The verdict on one workload. Most need no look at their pods and revisions. For one that does, the answer without
 * `history` is `undefined`: read it, and ask again.
 */
export function judge(
  subject: ManagedWorkload,
  sources: Sources,
  circumstances: DecisionContext,
  history?: History,
): Decision | undefined {
  const { workload, rules } = subject;
  const { stamp: own, newerVersion } = parseStamp(workload.stampText, circumstances.now);
  const obstacle = obstacleTo(subject, sources, circumstances, newerVersion) ?? failure(history?.unreadable);
  if (obstacle) return leaveAlone(subject, obstacle, own, circumstances);

  const dependencies = dependenciesOf(subject, sources, circumstances.policy);
  const drift = compare(own, rules, dependencies, circumstances);
  if (own && !drift.outdated && !own.old && !own.rollout && !own.owed && !workload.stampWoundBack) {
    return { subject, verdict: nothingChanged, restarts: own.restarts };
  }
  if (!history) return undefined;

  const { pods, revisions } = history;
  const stamp = newestStamp(own, workload, revisions, circumstances.now);
  return decide({
    ...circumstances,
    subject,
    dependencies,
    stamp,
    recovered: stamp !== own,
    drift: stamp === own ? drift : compare(stamp, rules, dependencies, circumstances),
    pods,
    revisions,
    runs: history.runs,
    newest: revisions && workload.kind.revisions?.newest(workload, revisions),
  });
}

/** Rules 1 and 2, and what comes before them. */
function obstacleTo(
  subject: ManagedWorkload,
  sources: Sources,
  { policy }: DecisionContext,
  newerVersion: number | undefined,
): Verdict | undefined {
  if (subject.invalid) return { outcome: "invalid", cause: "annotation", reason: subject.invalid, changed: [] };
  if (newerVersion !== undefined) {
    const reason = `${stampKey} has format version ${newerVersion}, which takes a newer Restamp`;
    return { outcome: "blocked", cause: "newer-stamp", reason, changed: [] };
  }
  const unreadable = failure(unreadableFor(subject, sources, policy));
  if (unreadable) return unreadable;

  const missing = missingFor(subject, sources, policy).map(describeMissing);
  if (missing.length === 0) return undefined;
  const reason = `its pods require ${abridged(missing)}, which ${missing.length === 1 ? "is" : "are"} missing`;
  return { outcome: "blocked", cause: "missing-source", reason, changed: [] };
}

function failure(reason: string | undefined): Verdict | undefined {
  return reason === undefined ? undefined : { outcome: "failed", cause: "read", reason, changed: [] };
}

/** Nothing is written, but a rollout that is under way keeps its place in the budget. */
function leaveAlone(
  subject: ManagedWorkload,
  verdict: Verdict,
  stamp: Stamp | undefined,
  given: DecisionContext,
): Decision {
  const aftermath = follow({ ...given, subject, stamp, newest: undefined });
  return { subject, verdict, restarts: stamp?.restarts, rollout: inFlight(aftermath, [], []) };
}
