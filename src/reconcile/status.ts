import { type Outcome, type OutcomeName, suspected, unchanged } from "../core/model/outcome.ts";
import { outcomeOf } from "../core/verdict/decision.ts";
import type { Prospect } from "./inspect.ts";

/** A workload as it is, where an outcome says what was done to it. */
export interface Status extends Outcome {
  /** Set when it runs old config. `suspected` rests on write times alone, and a change of label looks the same. */
  staleness?: "known" | "suspected";
  /** The outcome that the next pass would have. */
  next: OutcomeName;
}

export function statusOf({ judged, paced }: Prospect): Status {
  const outcome = outcomeOf(paced);
  const status = { ...outcome, next: outcome.outcome };
  if (["adopted", "restamped"].includes(outcome.outcome)) return { ...status, outcome: "current", cause: unchanged };

  const owed = judged.restart !== undefined || ["deferred", "stale"].includes(judged.verdict.outcome);
  if (!owed || outcome.outcome === "invalid") return status;
  const byTimesAlone = outcome.cause === suspected || judged.restart?.changes.every(({ how }) => how === "unseen");
  return {
    ...status,
    outcome: outcome.outcome === "blocked" ? "blocked" : "stale",
    staleness: byTimesAlone ? "suspected" : "known",
  };
}
