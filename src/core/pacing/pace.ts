import type { DecisionContext } from "../model/policy.ts";
import type { Decision } from "../verdict/decision.ts";
import { planEviction } from "../verdict/eviction.ts";
import { budgetGate } from "./budget.ts";
import { gapGate, type Gap } from "./gaps.ts";
import { haltGate } from "./halt.ts";
import type { Halt } from "./halts.ts";
import { holdGate } from "./hold.ts";
import { orderGate } from "./order.ts";
import { timingGate } from "./timing.ts";
import { waveGate } from "./waves.ts";

/** What the gates know beside the decisions. */
export interface PacingContext extends DecisionContext {
  halts: Halt[];
  /** What this pass could not read. */
  gaps: Gap[];
  stateNamespace: string;
}

/** Defers some of the restarts and evictions among these decisions, and returns them all in the same order. */
export type Gate = (decisions: Decision[], context: PacingContext) => Decision[];

/**
 * The first gate that defers a restart gives the reason. The waves and the budget are last, so that no place in them
 * goes unused.
 */
const gates: Gate[] = [holdGate, haltGate, gapGate, timingGate, orderGate, waveGate, budgetGate];

/** Leaves for a later pass the restarts, and the steps of earlier ones, that should not happen now. */
export function pace(decisions: Decision[], context: PacingContext): Decision[] {
  const planned = decisions.map((decision) => planEviction(decision, context.now));
  return gates.reduce((paced, gate) => gate(paced, context), planned);
}
