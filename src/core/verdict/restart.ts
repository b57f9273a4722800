import { extend } from "../../util/extend.ts";
import { unique } from "../../util/lists.ts";
import type { VerdictData } from "../model/causes.ts";
import type { Change } from "../model/change.ts";
import { whyHeld } from "../model/strategy.ts";
import type { Token } from "../model/workload.ts";
import { highestCount } from "../stamp/schema.ts";
import { deferredRestartOf, rolloutOf, stalePodsOf } from "../stamp/state.ts";
import { type Decision, defer } from "./decision.ts";
import { directStrategyFor, strategyFor, type VerdictInput } from "./input.ts";
import { cachedOn } from "./kubelet-cache.ts";
import { changeRecordsOf, originOfRestart } from "./origin.ts";
import { chooseReload, type ReloadChoice } from "./reload.ts";
import type { Evidence } from "./stale-pods.ts";
import { afterEvents, type StampEvent } from "./transition.ts";

export interface RuleInput extends Evidence {
  /** A decision with all that pacing needs to know, which a rule completes. */
  base: Omit<Decision, "verdict">;
  /** The hash and the highest count once today's sources are recorded. */
  token: Token;
  /** The events that bring the stamp up to date with today's sources, and note the suspected pods. */
  record: StampEvent[];
}

/** The decision to restart, with the events to record if it goes ahead and those to record if it is deferred. */
export function restart(input: RuleInput, changes: Change[], events: StampEvent[], ifDeferred: StampEvent[]): Decision {
  const { base, workload, policy, stamp, token, pods, runs = [] } = input;
  const { closed } = workload.progress;
  const { strategy: reload, whyNot } = reloadFor(changes, input) ?? {};
  const [direct, strategy] = [reload ?? directStrategyFor(workload, policy), reload ?? strategyFor(workload, policy)];
  const about = { changes, changed: unique(changes.map(({ id }) => id)) };
  if (whyNot && workload.settings.reloadFallback === "stale") {
    const verdict: VerdictData = {
      outcome: "stale",
      cause: { type: "not-reloaded", why: whyNot },
      since: pendingSince(input),
      ...about,
    };
    return { ...base, rollout: undefined, verdict, events: [...events, { type: "rollout-finished" }] };
  }
  if (direct.replacedBy === "restamp" && !pods) {
    const cause = { type: "pods-unknown", strategy: direct.name, kind: workload.kind } as const;
    return { ...base, verdict: { outcome: "failed", cause, ...about } };
  }

  const decision: Decision = extend(base, {
    requeueAt: undefined,
    verdict: {
      outcome: strategy.outcome ?? (reload ? "reloaded" : "restarted"),
      cause: { type: "changed", heldBy: whyHeld(direct, workload) },
      since: stalePodsOf(afterEvents(stamp, events))?.since,
      notes: [
        ...(whyNot ? [{ type: "instead-of-reload", why: whyNot } as const] : []),
        ...(cachedOn(changes, input) ? [{ type: "may-be-cached" } as const] : []),
      ],
      ...about,
    },
    events,
    restart: extend(originOfRestart(changes, strategy, base.rollout, input), {
      direct,
      token: { hash: token.hash, count: Math.min(token.count + 1, highestCount) },
      changes,
      pendingSince: pendingSince(input),
      ifDeferred,
      pods,
      records: changeRecordsOf(changes),
    }),
  });
  if (closed) return defer(decision, { type: "suspended", why: closed });
  return runs.length > 0 ? defer(decision, { type: "run-going", jobs: runs }) : decision;
}

/** Beside what the change allows, a reload needs pods that lack nothing else. */
function reloadFor(changes: Change[], { workload, policy, pods, status }: RuleInput): ReloadChoice | undefined {
  const choice = chooseReload(changes, workload, policy);
  if (!choice?.strategy) return choice;
  const rollout = rolloutOf(status.stamp);
  if (rollout?.type === "progressing" && rollout.undelivered) return { whyNot: rollout.undelivered };
  if (!pods) return { whyNot: "Restamp cannot list its pods" };
  const lacksMore = stalePodsOf(status.stamp)?.type === "known" && !rollout?.strategy.inPlace;
  return lacksMore ? { whyNot: "some of its pods still need a restart for an earlier change" } : choice;
}

export function pendingSince({ stamp, now }: VerdictInput): number {
  return deferredRestartOf(stamp)?.since ?? now;
}
