import type { Outcome, OutcomeName } from "../core/model/outcome.ts";

export const exitCodes = { done: 0, failed: 1, badUsage: 2, workToDo: 3 } as const;

const work: OutcomeName[] = ["restarted", "committed", "notified", "restamped", "adopted", "deferred"];
/** One team's trouble must not fail another's sync, so these count only under `--strict`. */
const trouble: OutcomeName[] = ["invalid", "blocked", "stale"];

export function exitCodeOf(
  { outcomes, errors }: { outcomes: Outcome[]; errors: string[] },
  { check = false, strict = false }: { check?: boolean; strict?: boolean },
): number {
  const any = (names: OutcomeName[]): boolean => outcomes.some(({ outcome }) => names.includes(outcome));
  if (errors.length > 0 || any(["failed"]) || (strict && any(trouble))) return exitCodes.failed;
  return check && any(work) ? exitCodes.workToDo : exitCodes.done;
}
