import { byNamespace, type Coverage, renew } from "../pass/coverage.ts";
import type { PassOutcome } from "../pass/result.ts";

/** Identifies an outcome across passes and processes. It changes only when the workload's problem does. */
export function dedupeKey({ uid, outcome, cause, reason, changed, count, expiresAt }: PassOutcome): string {
  // When sources changed, the reason also holds pod counts and times, which differ from pass to pass.
  const detail = changed.length > 0 ? changed.join() + (expiresAt ?? "") : outcome === "failed" ? "" : reason;
  // The restart count tells a problem that came back from one that lasts. A flapping workload's count keeps rising.
  return [uid, outcome, cause, detail, cause === "flapping" ? "" : count].join(" ");
}

/** Returns a filter that drops the outcomes which the previous pass over the same namespace also had. */
export function createDeduper(): (outcomes: PassOutcome[], only: Coverage) => PassOutcome[] {
  const previous = new Map<string, Set<string>>();
  return (outcomes, only) => {
    const fresh = outcomes.filter((outcome) => !previous.get(outcome.namespace)?.has(dedupeKey(outcome)));
    renew(
      previous,
      only,
      byNamespace(outcomes, (some) => new Set(some.map(dedupeKey))),
    );
    return fresh;
  };
}
