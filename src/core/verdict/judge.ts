import type { VerdictData } from "../model/causes.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { PodFacts } from "../model/workload.ts";
import { unseenBy } from "../selection/dependencies.ts";
import { commitOf } from "../stamp/state.ts";
import { followCommit, withCommitInFlight } from "./commits.ts";
import { type Decision, noAction, nothingChanged, recording, withNote } from "./decision.ts";
import { commitsToGit, type Diff, type Obstructed, type Unchanged } from "./drift.ts";
import { lastToken, verdictInputOf } from "./input.ts";
import { unobservedRollout } from "./rollout.ts";
import { applyRules } from "./rules.ts";
import { evidenceOf } from "./stale-pods.ts";
import { validated } from "./validation.ts";

/** What to do about one workload, before pacing. `facts` are what `needsOf` asked for, if it drifted. */
export function judge(found: Diff, facts: PodFacts | undefined, context: DecisionContext): Decision {
  if (found.type === "unchanged") return unchangedDecision(found, context);
  if (found.type === "obstructed") return leaveAlone(found, context);
  if (facts?.unreadable !== undefined) {
    const verdict: VerdictData = { outcome: "failed", cause: { type: "read", error: facts.unreadable }, changed: [] };
    return leaveAlone({ ...found, type: "obstructed", verdict }, context);
  }

  const evidence = evidenceOf(verdictInputOf(found, facts ?? {}, context));
  const ruled = validated(applyRules(evidence), evidence);
  const decision = commitsToGit(context.policy) ? followCommit(ruled, evidence) : ruled;
  const namespaces = unseenBy(evidence.workload, evidence.sources);
  return namespaces.length > 0 ? withNote(decision, { type: "unseen-too", namespaces }) : decision;
}

function unchangedDecision(found: Unchanged, { now, policy }: DecisionContext): Decision {
  const { workload, restarts, cause, admissionRolledAt = -Infinity } = found;
  const isRolledByAdmission = now - admissionRolledAt < policy.rolloutTimeout && workload.progress.state === "rolling";
  const verdict = cause ? { ...nothingChanged, cause } : nothingChanged;
  return { workload, seen: { restarts, isRolledByAdmission, isUnchanged: !cause }, verdict, action: noAction };
}

/** A rollout or a commit that is under way keeps its place in the budget and in its wave. */
function leaveAlone({ workload, sources, verdict, stamp, isSealed }: Obstructed, context: DecisionContext): Decision {
  const rollout = unobservedRollout({ ...context, workload, stamp, dependencies: [], newest: undefined }, sources);
  // A source may stay missing for long, and guessable digests must not stay with it.
  const action = recording(isSealed && verdict.cause.type === "missing-source" ? [] : undefined);
  const decision = {
    workload,
    seen: { stamp, restarts: stamp?.restarts ?? [], rollout, isUnjudged: true },
    verdict,
    action,
  };
  if (!commitsToGit(context.policy)) return decision;
  return withCommitInFlight(decision, (lastToken({ workload })?.count ?? 0) < (commitOf(stamp)?.count ?? 0), context);
}
