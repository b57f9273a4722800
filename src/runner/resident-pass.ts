import type { Context } from "../pass/context.ts";
import type { Coverage } from "../pass/coverage.ts";
import { pass } from "../pass/pass.ts";
import type { PassResult } from "../pass/result.ts";

export interface ResidentPassOptions {
  /** Forget every verdict, as a tick of the schedule does. */
  judgesAll: boolean;
  /** The namespaces in which a source has just been edited, so that a write is likely. */
  edited: readonly string[];
}

/**
 * A pass by a process that keeps a cache. It first looks without the Lease, which mostly takes no request, and makes
 * the real pass only if that finds something to write.
 */
export async function residentPass(
  context: Context,
  choose: () => Coverage,
  { judgesAll, edited }: ResidentPassOptions,
): Promise<PassResult> {
  const { resident, dryRun } = context;
  if (!resident) return pass(context, choose);

  if (!judgesAll && edited.length === 0 && !dryRun) {
    resident.beginPass({ mayWrite: false, judgesAll });
    const look = await pass({ ...context, dryRun: true }, choose);
    if (!look.hasWork) return { ...look, tentative: true };
  }
  resident.beginPass({ mayWrite: true, judgesAll });
  // These reads and the claim of the Lease go out together. If they fail, the pass meets the same error and reports it.
  const reads = Promise.allSettled([
    resident.state(context),
    edited.length > 0 && resident.cache.prefetch(context, edited),
  ]);
  return pass({ ...context, beforeReading: reads }, choose);
}
