import type { DecisionContext } from "../model/policy.ts";
import type { Decision } from "../verdict/decision.ts";
import { budgetGate } from "./budget.ts";
import { haltGate } from "./halt.ts";
import { holdGate } from "./hold.ts";
import { orderGate } from "./order.ts";
import { timingGate } from "./timing.ts";

/** Defers some of the restarts among these decisions, and returns them all in the same order. */
export type Gate = (decisions: Decision[], context: DecisionContext) => Decision[];

/** The first gate that defers a restart gives the reason. The budget is last, so that no place in it goes unused. */
const gates: Gate[] = [holdGate, haltGate, timingGate, orderGate, budgetGate];

/** Leaves for a later pass the restarts that should not happen now. */
export function pace(decisions: Decision[], context: DecisionContext): Decision[] {
  return gates.reduce((paced, gate) => gate(paced, context), decisions);
}
