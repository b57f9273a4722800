import { nextCopies } from "../stamp/copies.ts";
import { type Decision, isRollback, restartOf } from "../verdict/decision.ts";
import { planNextStep } from "../verdict/eviction.ts";
import { afterWrite, nextStamp, withoutIdleWrite } from "../verdict/next-stamp.ts";
import { keyedApprovals } from "./approval.ts";
import { blankGate } from "./blank.ts";
import { budgetGate } from "./budget.ts";
import { withExpiryWarning } from "./expiry.ts";
import { gapGate } from "./gaps.ts";
import type { Gate, PacingInput } from "./gate.ts";
import { haltGate, withCopies } from "./halt.ts";
import { type Halt, nextHalts } from "./halts.ts";
import { freezeGate, holdGate } from "./hold.ts";
import { orderGate } from "./order.ts";
import { ownerGate } from "./owner.ts";
import { baselineGate } from "./probes.ts";
import { Promotions } from "./promotions.ts";
import { frozenFor, lossReason, type State, storablePromotions, withStorableHalts } from "./state.ts";
import { timingGate } from "./timing.ts";
import { waveGate } from "./waves.ts";

/**
 * The first gate that defers a restart gives the reason. The waves and the budget are last, so that no place in them
 * goes unused.
 */
const gates: Gate[] = [
  freezeGate,
  ...[holdGate, haltGate, blankGate, gapGate, timingGate, ownerGate, orderGate, waveGate].map(exceptRollbacks),
  budgetGate,
  baselineGate,
];

/** A rollback ends an outage with config that has run well, so only a freeze and the budget hold it back. */
function exceptRollbacks(gate: Gate): Gate {
  return (decisions, context) =>
    gate(decisions, context).map((after, index) => (isRollback(decisions[index]!) ? decisions[index]! : after));
}

export interface Paced {
  decisions: Decision[];
  /** What has to be stored before any of them is carried out. */
  state: State;
  /** Also those that the state has no room for. */
  halts: Halt[];
  promotions: Promotions;
}

/** Leaves for a later pass the restarts, and the steps of earlier ones, that should not happen now. */
export function pace(judged: Decision[], stored: State, input: PacingInput): Paced {
  const { now, findSource, isStateLost } = input;
  // What has been sent cannot be deferred, so the gates see it as the rollout that it already is.
  const isSent = (decision: Decision): boolean => restartOf(decision)?.isSent === true;
  const planned = judged.map((each) =>
    isSent(each) ? afterWrite(each, nextStamp(each)!.stamp) : planNextStep(each, now),
  );

  const known = { ...input, halts: nextHalts(stored.halts, planned, findSource, input) };
  const approvals = keyedApprovals(stored.approvals, judged, input.key);
  const before = { ...stored, ...known, approvals, promotions: new Promotions(stored.promotions, planned, known) };
  const halts = withCopies(planned, before);
  const state = withStorableHalts({ ...(isStateLost ? frozenFor(lossReason, stored, now) : stored), halts }, now);

  const context = { ...before, halts, freezes: state.freezes };
  const paced = gates.reduce((decisions, gate) => gate(decisions, context), planned);
  const promotions = storablePromotions(new Promotions(stored.promotions, paced, known, true).toStore());
  const decisions = judged.map((decision, index) =>
    isSent(decision) ? decision : withoutIdleWrite(withExpiryWarning(paced[index]!)),
  );
  const stampCopies = nextCopies(stored.stampCopies, judged, input);
  return { decisions, state: { ...state, promotions, approvals, stampCopies }, halts, promotions: before.promotions };
}
