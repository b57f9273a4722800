import { asWritten, type Decision, nextState } from "../verdict/decision.ts";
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
  // What has been sent cannot be deferred, so the gates see it as the rollout that it already is.
  const isSent = ({ restart }: Decision): boolean => restart?.isSent === true;
  const planned = decisions.map((each) =>
    isSent(each) ? asWritten(nextState(each)) : planEviction(each, context.now),
  );
  const paced = gates.reduce((before, gate) => gate(before, context), planned);
  return decisions.map((decision, index) => (isSent(decision) ? decision : paced[index]!));
}
