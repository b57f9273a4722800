import { flapping } from "../core/pacing/not-before.ts";
import { byNamespace, type Coverage, renew } from "../reconcile/coverage.ts";
import type { PassOutcome } from "../reconcile/result.ts";

/** The same in every pass and every process for as long as a workload's situation lasts. */
export function situationOf({ uid, outcome, cause, reason, changed, count }: PassOutcome): string {
  // Where a change is named, the reason goes on to count pods and give times, which move.
  const about = changed.length > 0 ? changed.join() : outcome === "failed" ? "" : reason;
  // A workload that flaps is restarted now and then, and is no better for it.
  return [uid, outcome, cause, about, cause === flapping ? "" : count].join(" ");
}

/** Makes a filter for one pass after another. It drops what the last pass over the same namespace already said. */
export function newsFilter(): (outcomes: PassOutcome[], only: Coverage) => PassOutcome[] {
  const said = new Map<string, Set<string>>();
  return (outcomes, only) => {
    const news = outcomes.filter((outcome) => !said.get(outcome.namespace)?.has(situationOf(outcome)));
    renew(
      said,
      only,
      byNamespace(outcomes, (some) => new Set(some.map(situationOf))),
    );
    return news;
  };
}
