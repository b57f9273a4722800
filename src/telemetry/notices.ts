import type { PassOutcome } from "../pass/result.ts";

/** An outcome that is worth a notification. Events and alerts are both made from these. */
export interface Notice {
  type: "Normal" | "Warning";
  /** The Event's reason. */
  title: string;
  outcome: PassOutcome;
}

export function isReload({ outcome }: PassOutcome): boolean {
  return outcome === "restarted" || outcome === "committed";
}

/** A failed read does not count, or an outage would put an Event on every workload. */
export function isFailedReload({ outcome, changed }: PassOutcome): boolean {
  return outcome === "failed" && changed.length > 0;
}

/** The first row that applies gives the title. */
const warnings: [title: string, applies: (outcome: PassOutcome) => boolean][] = [
  ["ReloadFail", isFailedReload],
  ["Halted", ({ cause }) => cause === "halted"],
  ["Stalled", ({ cause }) => cause === "stalled"],
  ["CheckUnknown", ({ cause }) => cause === "check-unknown"],
  ["Flapping", ({ cause }) => cause === "flapping"],
  [
    "RolloutFailed",
    ({ cause, failing }) => cause === "rollout-failed" || (failing !== undefined && cause === "synced"),
  ],
  ["CertificateExpiring", ({ expiresAt }) => expiresAt !== undefined],
  ["Blocked", ({ outcome }) => outcome === "blocked"],
  ["Invalid", ({ outcome }) => outcome === "invalid"],
  // A new install may suspect thousands of workloads, so each is reported only by the pass that stamps it.
  ["Stale", ({ outcome, cause, stamped }) => outcome === "stale" && (cause !== "suspected" || stamped === true)],
];

export function toNotice(outcome: PassOutcome): Notice | undefined {
  if (outcome.cause === "rolled-back") return { type: "Warning", title: "RolledBack", outcome };
  if (isReload(outcome)) return { type: "Normal", title: "Reloaded", outcome };
  if (outcome.outcome === "reloaded") return { type: "Normal", title: "ReloadedInPlace", outcome };
  const title = warnings.find(([, applies]) => applies(outcome))?.[0];
  return title ? { type: "Warning", title, outcome } : undefined;
}
