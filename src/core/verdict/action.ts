import type { DecisionContext } from "../model/policy.ts";
import { unseenBy } from "../selection/dependencies.ts";
import { commitOf } from "../stamp/state.ts";
import { followCommit, withCommitInFlight } from "./commits.ts";
import { type Decision, nothingChanged, withNote } from "./decision.ts";
import { commitsToGit, type Obstructed, type Unchanged } from "./drift.ts";
import { lastToken } from "./input.ts";
import { unobservedRollout } from "./rollout.ts";
import { applyRules } from "./rules.ts";
import type { Evidence } from "./stale-pods.ts";

/** What to do about one workload, before pacing. */
export function chooseAction(found: Evidence | Unchanged | Obstructed, context: DecisionContext): Decision {
  switch (found.type) {
    case "unchanged":
      return unchangedDecision(found);
    case "obstructed":
      return leaveAlone(found, context);
    case "evidence":
      return act(found);
  }
}

function unchangedDecision({ workload, restarts, cause, rolledAt }: Unchanged): Decision {
  return { workload, verdict: cause ? { ...nothingChanged, cause } : nothingChanged, restarts, rolledAt };
}

function act(evidence: Evidence): Decision {
  const decision = commitsToGit(evidence.policy) ? followCommit(applyRules(evidence), evidence) : applyRules(evidence);
  const namespaces = unseenBy(evidence.workload, evidence.sources);
  return namespaces.length > 0 ? withNote(decision, { type: "unseen-too", namespaces }) : decision;
}

/** Nothing is written, but a rollout or a commit that is under way keeps its place in the budget. */
function leaveAlone({ workload, verdict, stamp }: Obstructed, context: DecisionContext): Decision {
  const rollout = unobservedRollout({ ...context, workload, stamp, dependencies: [], newest: undefined });
  const decision = { workload, verdict, stamp, restarts: stamp?.restarts, rollout };
  if (!commitsToGit(context.policy)) return decision;
  return withCommitInFlight(decision, (lastToken({ workload })?.count ?? 0) < (commitOf(stamp)?.count ?? 0), context);
}
