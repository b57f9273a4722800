import { onCycles } from "../../util/cycles.ts";
import { second } from "../../util/duration.ts";
import { abridged } from "../../util/text.ts";
import { isUnsettled } from "../model/outcome.ts";
import type { DecisionContext } from "../model/policy.ts";
import { idOf, pathOf } from "../model/workload.ts";
import { settingKeys } from "../selection/keys.ts";
import { abandon, type Decision, defer } from "../verdict/decision.ts";

export const awaitingPredecessor = "after";

/** A predecessor that Restamp does not look after has no restart to wait for. */
export function waitForPredecessors(plan: Decision[], { now }: DecisionContext): Decision[] {
  const followers = plan.filter(({ subject }) => subject.settings.after);
  if (followers.length === 0) return plan;

  const byPath = new Map(plan.map((decision) => [pathOf(idOf(decision.subject.workload)), decision]));
  const predecessorsOf = ({ subject: { workload, settings } }: Decision): Decision[] =>
    (settings.after ?? []).flatMap((ref) => byPath.get(`${workload.namespace}/${ref}`) ?? []);
  const cyclic = onCycles(followers, predecessorsOf);

  return plan.map((decision) => {
    if (cyclic.has(decision)) {
      const next = nameOf(predecessorsOf(decision).find((each) => cyclic.has(each))!);
      const reason = `${settingKeys.after}: ${next} leads back to this workload, which makes a cycle`;
      return abandon(decision, "invalid", "annotation", reason);
    }
    const busy = decision.restart ? predecessorsOf(decision).filter(isUnfinished) : [];
    if (busy.length === 0) return decision;
    const why = `waiting for ${abridged(busy.map(nameOf))} to finish restarting`;
    return defer(decision, { cause: awaitingPredecessor, why, until: busy.some(isMoving) ? now + second : undefined });
  });
}

/** One that could not be judged may owe a restart, so it counts as unfinished too. */
function isUnfinished(decision: Decision): boolean {
  const { rollout, verdict } = decision;
  return isMoving(decision) || rollout !== undefined || isUnsettled(verdict);
}

/** A deploy that brought the config stands in for the restart. */
function isMoving({ subject, restart, rollout, verdict }: Decision): boolean {
  const deploying =
    ["rolling", "pods-current"].includes(verdict.cause) && subject.workload.progress.state === "rolling";
  return restart !== undefined || rollout?.state === "rolling" || deploying;
}

function nameOf({ subject: { workload } }: Decision): string {
  return `${workload.kind.name}/${workload.name}`;
}
