import { type Outcome, type OutcomeName, unchanged } from "../core/model/outcome.ts";
import type { PassOutcome } from "../pass/result.ts";

/** A workload as it is, where an outcome says what was done to it. */
export interface Status extends Outcome {
  /** Set when it runs old config. `suspected` rests on write times alone, and a change of label looks the same. */
  staleness?: "known" | "suspected";
  /** The outcome that the next pass would have. */
  next: OutcomeName;
}

const runsOldConfig: OutcomeName[] = ["restarted", "reloaded", "committed", "notified", "deferred", "stale"];

/** From the outcome of a `previewPass`. */
export function statusOf(preview: PassOutcome): Status {
  const { outcome, cause, byTimesAlone } = preview;
  const status = { ...preview, next: outcome };
  if (outcome === "adopted" || outcome === "restamped" || cause === "reloaded") {
    return {
      ...status,
      outcome: "current",
      cause: preview.failing || cause === "undone" || cause === "not-rerun" ? cause : unchanged,
    };
  }
  if (!runsOldConfig.includes(outcome) && cause !== "halted") return status;
  const staleness = byTimesAlone ? "suspected" : "known";
  // A restart that waits has the outcome that a real pass gives it, so that this report and the metrics agree.
  return { ...status, outcome: outcome === "blocked" || outcome === "deferred" ? outcome : "stale", staleness };
}
