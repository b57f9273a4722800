import { type Decision, defer, restartOf } from "../verdict/decision.ts";

/** A manifest with placeholders, applied over a Secret that an operator fills, leaves every value empty. */
export function blankGate(decisions: Decision[]): Decision[] {
  return decisions.map((decision) => {
    const blanked = restartOf(decision)?.changes.find(
      ({ how, source }) => how === "edited" && source?.kind === "Secret" && source.blank && !source.allowsEmpty,
    );
    return blanked ? defer(decision, { type: "blank", source: blanked.id }) : decision;
  });
}
