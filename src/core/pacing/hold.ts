import { settingKeys } from "../selection/keys.ts";
import { type Decision, defer } from "../verdict/decision.ts";

export function honourHolds(plan: Decision[]): Decision[] {
  const delay = { cause: "hold", why: `on hold until ${settingKeys.hold} is removed` };
  return plan.map((decision) => (decision.subject.settings.hold ? defer(decision, delay) : decision));
}
