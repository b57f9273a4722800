import { onCycles } from "../../util/cycles.ts";
import { second } from "../../util/duration.ts";
import { isUnsettled } from "../model/outcome.ts";
import type { DecisionContext } from "../model/policy.ts";
import { idOf, pathOf, refOf } from "../model/workload.ts";
import { abandon, type Decision, defer, restartOf } from "../verdict/decision.ts";

/** `restamp.io/after`. A predecessor that Restamp does not manage has no restart to wait for. */
export function orderGate(decisions: Decision[], { now }: DecisionContext): Decision[] {
  const followers = decisions.filter(({ workload }) => workload.settings.after);
  if (followers.length === 0) return decisions;

  const byPath = new Map(decisions.map((decision) => [pathOf(idOf(decision.workload)), decision]));
  const predecessorsOf = ({ workload }: Decision): Decision[] =>
    (workload.settings.after ?? []).flatMap((ref) => byPath.get(`${workload.namespace}/${ref}`) ?? []);
  const cyclic = onCycles(followers, predecessorsOf);

  return decisions.map((decision) => {
    if (cyclic.has(decision)) {
      const through = nameOf(predecessorsOf(decision).find((each) => cyclic.has(each))!);
      return abandon(decision, "invalid", { type: "after-cycle", through });
    }
    const busy = restartOf(decision) ? predecessorsOf(decision).filter(isUnfinished) : [];
    if (busy.length === 0) return decision;
    const requeueAt = busy.some(isMoving) ? now + second : undefined;
    return defer(decision, { type: "after", workloads: busy.map(nameOf) }, requeueAt);
  });
}

/** A workload that could not be judged may have a restart pending, so it counts as unfinished too. */
function isUnfinished(decision: Decision): boolean {
  const {
    seen: { rollout },
    verdict,
  } = decision;
  return isMoving(decision) || (rollout !== undefined && rollout.phase !== "watching") || isUnsettled(verdict);
}

/** A deploy that brought the config counts as the restart. */
function isMoving({ workload, seen: { rollout }, action, verdict }: Decision): boolean {
  const isDeploying = ["rolling", "pods-current"].includes(verdict.cause.type) && workload.progress.state === "rolling";
  return action.type === "restart" || rollout?.phase === "rolling" || rollout?.phase === "soaking" || isDeploying;
}

function nameOf({ workload }: Decision): string {
  return refOf(workload);
}
