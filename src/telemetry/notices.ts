import { suspected } from "../core/model/outcome.ts";
import { halted } from "../core/pacing/halt.ts";
import { flapping } from "../core/pacing/not-before.ts";
import type { PassOutcome } from "../reconcile/result.ts";

/** An outcome that people should hear of. Events and alerts are both made from these. */
export interface Notice {
  type: "Normal" | "Warning";
  /** The Event's reason. */
  title: string;
  outcome: PassOutcome;
}

export function isReload({ outcome }: PassOutcome): boolean {
  return outcome === "restarted" || outcome === "committed";
}

/** A read that failed is no failed restart. In an outage it would be an Event on every workload. */
export function isFailedReload({ outcome, changed }: PassOutcome): boolean {
  return outcome === "failed" && changed.length > 0;
}

/** The first that applies. */
const warnings: [title: string, applies: (outcome: PassOutcome) => boolean][] = [
  ["ReloadFail", isFailedReload],
  ["Halted", ({ cause }) => cause === halted],
  ["Flapping", ({ cause }) => cause === flapping],
  ["RolloutFailed", ({ cause }) => cause === "rollout-failed"],
  ["Blocked", ({ outcome }) => outcome === "blocked"],
  ["Invalid", ({ outcome }) => outcome === "invalid"],
  // A new install may suspect thousands, so only the pass that notes one in its stamp speaks of it.
  ["Stale", ({ outcome, cause, stamped }) => outcome === "stale" && (cause !== suspected || stamped === true)],
];

export function toNotice(outcome: PassOutcome): Notice | undefined {
  if (isReload(outcome)) return { type: "Normal", title: "Reloaded", outcome };
  const title = warnings.find(([, applies]) => applies(outcome))?.[0];
  return title ? { type: "Warning", title, outcome } : undefined;
}
