import { type Decision, defer } from "../verdict/decision.ts";

/** `restamp.io/hold` keeps a restart waiting until a person removes the annotation. */
export function holdGate(decisions: Decision[]): Decision[] {
  return decisions.map((decision) => (decision.workload.settings.hold ? defer(decision, { type: "hold" }) : decision));
}
