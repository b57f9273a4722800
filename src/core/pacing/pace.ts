import type { Decision } from "../verdict/decision.ts";
import { planEviction } from "../verdict/eviction.ts";
import { blankGate } from "./blank.ts";
import { budgetGate } from "./budget.ts";
import { gapGate } from "./gaps.ts";
import type { Gate, PacingContext } from "./gate.ts";
import { haltGate } from "./halt.ts";
import { freezeGate, holdGate } from "./hold.ts";
import { orderGate } from "./order.ts";
import { timingGate } from "./timing.ts";
import { waveGate } from "./waves.ts";

/**
 * The first gate that defers a restart gives the reason. The waves and the budget are last, so that no place in them
 * goes unused.
 */
const gates: Gate[] = [freezeGate, holdGate, haltGate, blankGate, gapGate, timingGate, orderGate, waveGate, budgetGate];

/** Leaves for a later pass the restarts, and the steps of earlier ones, that should not happen now. */
export function pace(decisions: Decision[], context: PacingContext): Decision[] {
  const planned = decisions.map((decision) => planEviction(decision, context.now));
  return gates.reduce((paced, gate) => gate(paced, context), planned);
}
