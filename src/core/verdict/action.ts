import type { DecisionContext } from "../model/policy.ts";
import { commitOf } from "../stamp/state.ts";
import { followCommit, withCommitInFlight } from "./commits.ts";
import { nothingChanged, type Decision } from "./decision.ts";
import { commitsToGit, type Obstructed, type Unchanged } from "./drift.ts";
import { lastToken } from "./input.ts";
import { unobservedRollout } from "./rollout.ts";
import { applyRules } from "./rules.ts";
import type { Evidence } from "./stale-pods.ts";

/** What to do about one workload, before pacing. */
export function chooseAction(found: Evidence | Unchanged | Obstructed, context: DecisionContext): Decision {
  switch (found.type) {
    case "unchanged":
      return { workload: found.workload, verdict: nothingChanged, restarts: found.restarts };
    case "obstructed":
      return leaveAlone(found, context);
    case "evidence":
      return commitsToGit(context.policy) ? followCommit(applyRules(found), found) : applyRules(found);
  }
}

/** Nothing is written, but a rollout or a commit that is under way keeps its place in the budget. */
function leaveAlone({ workload, verdict, stamp }: Obstructed, context: DecisionContext): Decision {
  const rollout = unobservedRollout({ ...context, workload, stamp, dependencies: [], newest: undefined });
  const decision = { workload, verdict, stamp, restarts: stamp?.restarts, rollout };
  if (!commitsToGit(context.policy)) return decision;
  return withCommitInFlight(decision, (lastToken({ workload })?.count ?? 0) < (commitOf(stamp)?.count ?? 0), context);
}
