import { deferredRestartOf } from "../stamp/state.ts";
import { type Decision, defer, restartOf } from "../verdict/decision.ts";
import type { Gap, PacingContext } from "./gate.ts";

/** A workload that a failed list hides may be a canary, a failure, a predecessor or a rollout in the budget. */
export function gapGate(decisions: Decision[], { gaps, policy }: PacingContext): Decision[] {
  if (gaps.length === 0) return decisions;
  return decisions.map((decision) => {
    const [
      {
        workload,
        seen: { stamp },
      },
      restart,
    ] = [decision, restartOf(decision)];
    const matters = (gap: Gap): boolean => {
      if (gap.type === "state") return true;
      if (!restart || (gap.namespace ?? workload.namespace) !== workload.namespace) return false;
      if (workload.settings.after?.some((ref) => ref.startsWith(`${gap.kind}/`))) return true;
      // Restamp has never restarted a kind that it could never list. A restart that was deferred may wait for any other.
      return !gap.neverReadable && (policy.canary !== undefined || deferredRestartOf(stamp) !== undefined);
    };
    const gap = gaps.find(matters);
    return gap ? defer(decision, { type: "incomplete", why: gap.why }) : decision;
  });
}
