import { type Decision, putOff } from "../plan/decision.ts";
import { settingKeys } from "../rules/keys.ts";

export function honourHolds(plan: Decision[]): Decision[] {
  const delay = { cause: "hold", why: `on hold until ${settingKeys.hold} is removed` };
  return plan.map((decision) => (decision.subject.settings.hold ? putOff(decision, delay) : decision));
}
