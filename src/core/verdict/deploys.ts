import { lowest } from "../../util/lists.ts";
import { provesRollouts } from "../model/policy.ts";
import { byDeploy } from "../model/strategy.ts";
import { isOwn, type RolloutOrigin } from "../stamp/state.ts";
import { type Decision, eventsOf, recording, withRollout } from "./decision.ts";
import { correctsFailure, originOfRestart } from "./origin.ts";
import type { RuleInput } from "./restart.ts";
import { activeRolloutOf, observeRollout, podsOtherThan } from "./rollout.ts";
import { afterEvents, type StampEvent } from "./transition.ts";

/**
 * For a workload whose pods got new config without Restamp. They are followed like a restart's, since they prove the
 * value or hold its wave just the same. A crash is not blamed on the config, as the deploy may have brought an image too.
 */
export function followDeploy(decision: Decision, input: RuleInput): Decision {
  const { workload, stamp, behind, policy, pods = [], now } = input;
  const { rollout: active } = decision.seen;
  const earlier = active?.phase === "watching" ? undefined : active?.state;
  const hasFailed = earlier?.type === "failed";
  const isLeftAsItIs = hasFailed
    ? !correctsFailure(earlier, behind.changes)
    : earlier?.type === "requested" || earlier?.strategy.inPlace;
  if (isLeftAsItIs) return decision;

  const events = eventsOf(decision)!;
  if (pods.length === 0 || !(hasFailed || provesRollouts(policy))) {
    // A deploy that corrects the config replaces the rollout that failed, and is not to blame for that failure.
    return hasFailed
      ? withRollout({ ...decision, action: recording([...events, { type: "rollout-finished" }]) }, undefined)
      : decision;
  }

  const goesOn = earlier && !hasFailed && isOwn(earlier) && stamp!.template === workload.template.fingerprint;
  const newPods = podsOtherThan(pods, behind.pods);
  const origin: RolloutOrigin = goesOn
    ? originOfRestart(behind.changes, earlier.strategy, active, input)
    : {
        ...originOfRestart(behind.changes, byDeploy, active, input),
        at: Math.min(
          lowest(
            newPods.map(({ createdAt }) => createdAt),
            now,
          ),
          now,
        ),
        wasHealthy: false,
        exempt: undefined,
      };
  const followed: StampEvent[] = [...events, { type: "rollout-followed", origin }];

  // By now its pods may have soaked, which the waves must know in this same pass.
  const after = { ...input, stamp: afterEvents(stamp, followed) };
  const status = observeRollout(after);
  const rollout = activeRolloutOf(status, after, []);
  const proved = status.proved ? rollout?.sources : decision.seen.proved;
  return {
    ...decision,
    seen: { ...decision.seen, rollout, proved },
    action: recording([...followed, ...status.events]),
    requeueAt: status.soakEndsAt,
  };
}
