import { exposuresIn } from "../model/change.ts";
import type { DecisionContext } from "../model/policy.ts";
import { rollsByItself } from "../model/strategy.ts";
import { encodeStamp } from "../stamp/codec.ts";
import { mayLoseStamp } from "../stamp/copies.ts";
import { rolloutOf, staleAmong, type Stamp } from "../stamp/state.ts";
import { type ActiveRollout, type Decision, noAction, reloading, type Restart } from "./decision.ts";
import { afterEvents, type StampEvent, transition } from "./transition.ts";

// From an action to the stamp that it writes, and from that write to what is left to do.

export interface NextStamp {
  text: string;
  /** Absent for a plain adoption, which keeps only the text. */
  stamp?: Stamp;
}

/** `undefined` for an action that writes no stamp. */
export function nextStamp({ seen, action }: Decision): NextStamp | undefined {
  if (action.type === "adopt") return { text: action.text };
  if (action.type === "none" || !action.events) return undefined;
  const stamp = afterEvents(seen.stamp, action.type === "restart" ? restartEvents(action) : action.events);
  return stamp && { stamp, text: encodeStamp(stamp) };
}

/** A commit changes no pod yet, so the stamp goes on describing the old config until the token arrives. */
function restartEvents({ origin, token, records, leavesGood, events, ifDeferred }: Restart): StampEvent[] {
  const started: StampEvent = { type: "restart-started", origin, records, good: leavesGood };
  return origin.strategy.outcome === "committed"
    ? [...ifDeferred, { type: "commit-pushed", commit: { ...token, at: origin.at } }, started]
    : [...events, { type: "token-counted", count: token.count }, started];
}

/** A restart that follows a failure within one pass replaces the stamp before that has told of the failure. */
export function stampAsJudged({ seen: { stamp, rollout }, action }: Decision): Stamp | undefined {
  if (action.type !== "restart" || rollout?.state.type !== "failed") return stamp;
  return transition(stamp, { type: "rollout-failed", failure: rollout.state.failure, detail: rollout.state.detail });
}

/** Drops a write that would leave the stamp as it is, so that waiting and watching cost no requests. */
export function withoutIdleWrite(decision: Decision): Decision {
  const { workload, action } = decision;
  if (action.type !== "record" && action.type !== "evict" && action.type !== "second-step") return decision;
  if ((nextStamp(decision)?.text ?? workload.stampText) !== workload.stampText) return decision;
  return { ...decision, action: action.type === "record" ? noAction : { ...action, events: undefined } };
}

/** Reduces a plain adoption to the text of its stamp, which takes a quarter of the memory. No gate defers one. */
export function compacted(decision: Decision, facts: Pick<DecisionContext, "lastPassAt">): Decision {
  const { workload, seen, verdict, action } = decision;
  if (mayLoseStamp(workload, facts)) return decision;
  if (verdict.outcome !== "adopted" || action.type !== "record" || (seen.stamp ?? seen.halted)) return decision;
  return {
    ...decision,
    seen: { restarts: [], pinning: seen.pinning },
    action: { type: "adopt", text: nextStamp(decision)!.text },
  };
}

/** A decision once its stamp is written: nothing is left to do, and a restart has become a rollout. */
export function afterWrite(decision: Decision, stamp: Stamp | undefined): Decision {
  const { workload, action, verdict } = decision;
  if (!stamp) return { ...decision, action: noAction };
  const seen = {
    ...decision.seen,
    stamp,
    isRolledByAdmission: action.type === "roll-by-admission" || decision.seen.isRolledByAdmission,
  };
  if (action.type !== "restart") return { ...decision, seen, action: noAction };

  const { origin, changes, token } = action;
  const state = rolloutOf(stamp);
  const earlier = origin.supersedes ? (seen.rollout?.sources ?? []) : [];
  const rollout: ActiveRollout | undefined = state && {
    state,
    phase: rollsByItself(origin.strategy, workload) ? "rolling" : "held",
    sources: [...exposuresIn(changes), ...earlier],
    outdated: [],
    token,
    stalePods: seen.pods && staleAmong(seen.pods, stamp.stalePods),
  };
  return {
    ...decision,
    seen: { ...seen, rollout, restarts: stamp.restarts, needs: undefined, pinning: undefined },
    // No pod has reloaded yet, and `reloaded` is reported only once all have.
    verdict: origin.strategy.inPlace ? reloading : verdict,
    action: noAction,
  };
}
