import type { Outcome, OutcomeName } from "../core/model/outcome.ts";
import type { HaltReport } from "../core/pacing/halts.ts";

export const exitCodes = { done: 0, failed: 1, badUsage: 2, workToDo: 3 } as const;

const work: OutcomeName[] = ["restarted", "reloaded", "committed", "notified", "restamped", "adopted", "deferred"];
/** One team's trouble must not fail another's sync, so these count only under `--strict`. */
const trouble: OutcomeName[] = ["invalid", "blocked", "stale"];

export function exitCodeOf(
  {
    outcomes,
    errors,
    halts = [],
  }: { outcomes: (Outcome & { staleness?: string })[]; errors: string[]; halts?: HaltReport[] },
  { check = false, strict = false }: { check?: boolean; strict?: boolean },
): number {
  const any = (names: OutcomeName[]): boolean => outcomes.some(({ outcome }) => names.includes(outcome));
  const isTroubled =
    any(trouble) || halts.length > 0 || outcomes.some(({ failing, staleness }) => failing ?? staleness);
  if (errors.length > 0 || any(["failed"]) || (strict && isTroubled)) return exitCodes.failed;
  return check && any(work) ? exitCodes.workToDo : exitCodes.done;
}
