import { type Decision, defer } from "../verdict/decision.ts";
import { approvalFor } from "./approval.ts";
import { freezesInForce, freezesOver } from "./freeze.ts";
import type { PacingContext } from "./gate.ts";

/** `restamp.io/hold` keeps a restart waiting until a person removes the annotation, or approves that one change. A second step is not held, as its restart has begun. */
export function holdGate(decisions: Decision[], { approvals }: PacingContext): Decision[] {
  return decisions.map((decision) =>
    decision.workload.settings.hold &&
    decision.action.type !== "second-step" &&
    !approvalFor(decision, approvals, "hold")
      ? defer(decision, { type: "hold" })
      : decision,
  );
}

/** A freeze stops every restart, and every further step of one that has begun. */
export function freezeGate(decisions: Decision[], { freezes, approvals, now }: PacingContext): Decision[] {
  const inForce = freezesInForce(freezes, now);
  if (inForce.length === 0) return decisions;
  return decisions.map((decision) => {
    const excused = approvalFor(decision, approvals)?.freezes ?? [];
    const freeze = freezesOver(decision.workload.namespace, inForce).find(({ at }) => !excused.includes(at));
    return freeze
      ? defer(decision, { type: "frozen", reason: freeze.reason, until: freeze.until }, freeze.until)
      : decision;
  });
}
