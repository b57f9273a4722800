import { minute } from "../../util/duration.ts";
import { unique } from "../../util/lists.ts";
import type { VerdictData } from "../model/causes.ts";
import type { Change } from "../model/change.ts";
import { type StrategyTraits, whyHeld } from "../model/strategy.ts";
import type { Pod, Token } from "../model/workload.ts";
import { highestCount } from "../stamp/schema.ts";
import { deferredRestartOf, ownRolloutOf, rolloutOf, stalePodsOf } from "../stamp/state.ts";
import { type Decision, defer, recording, type Restart, withRollout } from "./decision.ts";
import { aliasesOf, directStrategyFor, isHashOfToday, strategyFor, type VerdictInput } from "./input.ts";
import { cachedOn } from "./kubelet-cache.ts";
import { changeRecordsOf, originOfRestart } from "./origin.ts";
import { readsLive } from "./pinned.ts";
import { chooseReload, type ReloadChoice, stepOn } from "./reload.ts";
import type { Evidence } from "./stale-pods.ts";
import { afterEvents, type StampEvent } from "./transition.ts";

export interface RuleInput extends Evidence {
  /** What was seen, to which a rule adds the verdict and the action. */
  base: Omit<Decision, "verdict" | "action">;
  /** The hash and the highest count once today's sources are recorded. */
  token: Token;
  /** The events that bring the stamp up to date with today's sources, and note the suspected pods. */
  record: StampEvent[];
}

/** How long after a workload left a config it may go back to it with no canary and no soak. */
export const lately = 60 * minute;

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
    return withRollout(decide(input, verdict, [...events, { type: "rollout-finished" }]), undefined);
  }
  if (direct.replacedBy === "restamp" && !pods) {
    const cause = { type: "pods-unknown", strategy: direct.name, kind: workload.kind } as const;
    return decide(input, { outcome: "failed", cause, ...about }, undefined);
  }

  const { rollout } = base.seen;
  const cache = cachedOn(changes, input);
  const isKnownGood = ranWell(changes, input);
  const origin = originOfRestart(changes, strategy, rollout, input, isKnownGood);
  const restores = strategy.restoresRevision ? revisionToRestore(strategy, input) : undefined;
  const wasAtRest = origin.wasHealthy && !origin.supersedes && stalePodsOf(input.status.stamp)?.type !== "known";
  const action: Restart = {
    type: "restart",
    origin: restores ? { ...origin, restores: true } : origin,
    direct,
    token: { hash: token.hash, count: Math.min(token.count + 1, highestCount) },
    aliases: aliasesOf(input),
    restores,
    changes,
    records: changeRecordsOf(changes),
    pendingSince: pendingSince(input),
    isKnownGood,
    leavesGood: wasAtRest && stamp?.hash !== token.hash ? stamp?.hash : undefined,
    events: restores ? [...input.record, { type: "stale-pods-gone" }] : events,
    ifDeferred,
  };
  const decision: Decision = {
    workload,
    seen: { ...base.seen, needs: action },
    verdict: {
      outcome: strategy.outcome ?? (reload ? "reloaded" : "restarted"),
      cause: { type: "changed", heldBy: whyHeld(direct, workload) },
      since: stalePodsOf(afterEvents(stamp, events))?.since,
      notes: [
        ...(whyNot ? [{ type: "instead-of-reload", why: whyNot } as const] : []),
        ...(cache && !cache.isDoubtful ? [{ type: "may-be-cached" } as const] : []),
      ],
      ...about,
    },
    action,
  };
  if (closed) return defer(decision, { type: "suspended", why: closed });
  return runs.length > 0 ? defer(decision, { type: "run-going", jobs: runs }) : decision;
}

/** A decision that restarts nothing. Without `events` nothing is written. */
export function decide({ base }: RuleInput, verdict: VerdictData, events: StampEvent[] | undefined): Decision {
  return { verdict, action: recording(events), ...base };
}

/** Whether the workload itself ran today's config well: until lately, or until a rollout that is still unproven. */
function ranWell(changes: Change[], input: RuleInput): boolean {
  const { stamp, status, token, now } = input;
  const isUnproven = status.phase !== undefined && status.phase !== "watching";
  if (changes.every(({ how }) => how === "returned")) return !isUnproven;
  const good = stamp?.good;
  return good !== undefined && (isUnproven || now - good.until < lately) && isHashOfToday(good.hash, token.hash, input);
}

/** Whether the stale pods all run today's config, because it has gone back to what they started with. */
export function oldPodsRunToday(input: RuleInput): boolean {
  const { status, token, policy, stamp } = input;
  const [stale, pods = []] = [stalePodsOf(status.stamp), status.stalePods];
  if (!stale || stale.cache || !policy.trustPodAge || pods.length === 0) return false;
  const neverLeft = (pod: Pod): boolean =>
    ((pod.restartedAt ?? 0) < stale.since || !stale.sources.ids.some((id) => readsLive(pod, id))) &&
    !stepOn(pod, stamp?.count);
  return pods.every(neverLeft) && isHashOfToday(stale.hash, token.hash, input);
}

/** A new token would replace the old pods too. Their own token has the controller keep them, and remove the others. */
function revisionToRestore(strategy: StrategyTraits, input: RuleInput): Restart["restores"] {
  const { workload, status, revisions, pods = [] } = input;
  if (rolloutOf(status.stamp)?.strategy.name !== strategy.name || !oldPodsRunToday(input)) return undefined;
  const old = status.stalePods!;
  const revision = revisions?.find(({ name }) => name === old[0]!.revision);
  const isTheirsAlone = pods.every((pod) => (pod.revision === revision?.name) === old.includes(pod));
  const { fingerprint, token } = revision?.template ?? {};
  const differsInToken =
    fingerprint === workload.template.fingerprint && token?.count !== workload.template.token?.count;
  return isTheirsAlone && differsInToken ? { token, revision: revision! } : undefined;
}

/** Beside what the change allows, a reload needs pods that lack nothing else. */
function reloadFor(changes: Change[], { workload, policy, pods, status }: RuleInput): ReloadChoice | undefined {
  const choice = chooseReload(changes, workload, policy);
  if (!choice?.strategy) return choice;
  const rollout = ownRolloutOf(status.stamp);
  if (rollout?.type === "progressing" && rollout.undelivered) return { whyNot: rollout.undelivered };
  if (!pods) return { whyNot: "Restamp cannot list its pods" };
  const lacksMore = stalePodsOf(status.stamp)?.type === "known" && !rollout?.strategy.inPlace;
  return lacksMore ? { whyNot: "some of its pods still need a restart for an earlier change" } : choice;
}

export function pendingSince({ stamp, now }: VerdictInput): number {
  return deferredRestartOf(stamp)?.since ?? now;
}
