import type { DecisionContext } from "../model/policy.ts";
import type { Decision } from "../verdict/decision.ts";
import { waitForPredecessors } from "./after.ts";
import { keepWithinBudget } from "./budget.ts";
import { haltOnFailure } from "./halt.ts";
import { honourHolds } from "./hold.ts";
import { waitUntilDue } from "./not-before.ts";

type Step = (plan: Decision[], circumstances: DecisionContext) => Decision[];

/** The first step that puts a restart off gives the reason. The budget is last, so that no place goes to waste. */
const steps: Step[] = [honourHolds, haltOnFailure, waitUntilDue, waitForPredecessors, keepWithinBudget];

/** Leaves for a later pass the restarts that should not happen now. The plan keeps its order. */
export function pace(plan: Decision[], circumstances: DecisionContext): Decision[] {
  return steps.reduce((paced, step) => step(paced, circumstances), plan);
}
