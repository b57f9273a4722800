import { minute, second } from "../../util/duration.ts";
import { lowest, unique } from "../../util/lists.ts";
import type { Cause, VerdictData } from "../model/causes.ts";
import { namesOf, sourcesOf, type Change } from "../model/change.ts";
import { whyHeld } from "../model/strategy.ts";
import type { Pod, Token } from "../model/workload.ts";
import { recordedSourcesOf } from "../stamp/record.ts";
import { highestCount } from "../stamp/schema.ts";
import { commitOf, deferredRestartOf, stalePodsOf } from "../stamp/state.ts";
import { defer, withNote, type Decision } from "./decision.ts";
import { directStrategyFor, lastToken, strategyFor, type VerdictInput } from "./input.ts";
import { cachedOn } from "./kubelet-cache.ts";
import { correctsFailure, originOfRestart } from "./origin.ts";
import { awaitsFirstPod, lastingPods, lastReadConfigAt, podsAlreadyHave, writtenAfter } from "./pod-age.ts";
import { verdictOnRollout } from "./rollout-verdict.ts";
import { activeRolloutOf, exposuresOf } from "./rollout.ts";
import { findUndoneRestart, pendingFromFirstSight, recordStalePods, type Evidence } from "./stale-pods.ts";
import { afterEvents, type SourcesRecorded, type StampEvent } from "./transition.ts";

const longestWaitForPod = minute;

interface RuleInput extends Evidence {
  /** A decision with all that pacing needs to know, which a rule completes. */
  base: Omit<Decision, "verdict">;
  /** The hash and the highest count once today's sources are recorded. */
  token: Token;
  /** The events that bring the stamp up to date with today's sources, and note the suspected pods. */
  record: StampEvent[];
}

type VerdictRule = (input: RuleInput) => Decision | undefined;

/** The first rule that applies gives the verdict. docs/how-it-decides.md has them as a table. */
const rules: VerdictRule[] = [alreadyRestarted, revertedUnderOldPods, changed, olderAtFirstSight, podsHaveChanges];

export function applyRules(evidence: Evidence): Decision {
  const { workload, stamp, status, dependencies, drift, suspects } = evidence;
  const isCurrent = stamp && !drift.outdated && stamp.pending.type === "none";
  const recorded = isCurrent ? undefined : recordSources(evidence);
  const { hash, count } = recorded ?? stamp!;
  const suspected = suspects.changes.length > 0 ? [recordStalePods(suspects, "suspected", evidence)] : [];
  const input: RuleInput = {
    ...evidence,
    base: {
      workload,
      stamp,
      restarts: stamp?.restarts,
      rollout: activeRolloutOf(status, evidence, drift.changes),
      proved: status.proved && exposuresOf(status.proved, dependencies, drift.changes),
      requeueAt: status.soakEndsAt,
    },
    token: { hash, count },
    record: [...status.events, ...(recorded ? [recorded] : []), ...suspected],
  };
  for (const rule of rules) {
    const decision = rule(input);
    if (decision) return decision;
  }
  return { ...input.base, verdict: whyNoRestart(input), events: input.record };
}

/** Another restart would be a fight with whatever wound the last one back. */
function alreadyRestarted(input: RuleInput): Decision | undefined {
  const outlived = input.drift.outdated && findUndoneRestart(input, input.token.hash);
  if (!outlived) return undefined;
  const verdict = restamped({ type: "undone" }, input.drift.changes);
  const decision = { ...input.base, verdict, events: [...input.record, outlived] };
  return verdict.changed.length > 0
    ? withNote(decision, { type: "undo-keeps-source", sources: verdict.changed })
    : decision;
}

/** The workload was rolled back to its old pods, and then the source was put back to what those pods run. */
function revertedUnderOldPods(input: RuleInput): Decision | undefined {
  const { status, token, drift, workload, policy, pods = [] } = input;
  const stale = stalePodsOf(status.stamp);
  if (stale?.hash !== token.hash || stale.cache || !policy.trustPodAge || workload.progress.state !== "done")
    return undefined;
  const neverLeft = (pod: Pod): boolean => status.stalePods!.includes(pod) && (pod.restartedAt ?? 0) < stale.since;
  if (drift.changes.length === 0 || pods.length === 0 || !pods.every(neverLeft)) return undefined;
  return {
    ...input.base,
    rollout: undefined,
    verdict: restamped({ type: "pods-current", hasPods: true }, drift.changes),
    events: [...input.record, { type: "stale-pods-gone" }, { type: "rollout-finished" }],
  };
}

function changed(input: RuleInput): Decision | undefined {
  const { stamp, status, behind, now } = input;
  const { changes } = behind;
  if (!stamp || changes.length === 0 || podsAlreadyHave(changes, input)) return undefined;

  const pending = {
    type: "changed",
    since: now,
    sources: sourcesOf(changes),
    changedAt: firstWrite(changes, input),
  } as const;
  const ifDeferred: StampEvent[] = [...status.events, { type: "restart-deferred", restart: pending }];
  const decision = restart(input, changes, withStalePods(input), ifDeferred);

  const waitsForDeploy = now < pendingSince(input) + longestWaitForPod && awaitsFirstPod(changes, input);
  return waitsForDeploy ? defer(decision, { type: "deploy-starting" }, now + second) : decision;
}

/** With no stamp to compare, a pod that is older than a source's last write is the only sign of old config. */
function olderAtFirstSight(input: RuleInput): Decision | undefined {
  const { installedAt = Infinity, now, policy, stamp, status, drift } = input;
  const older = writtenAfter(lastingPods(input), input);
  const found = recordStalePods(older, "known", input);
  const fellBetweenPasses = ({ writtenAt }: Change): boolean =>
    writtenAt!.at > installedAt && now - writtenAt!.at < policy.firstSightWindow;
  const missed = [...older.changes.filter(fellBetweenPasses), ...pendingFromFirstSight(input)];

  if (missed.length > 0) {
    const events = [...withStalePods(input), found];
    const pending = { type: "first-sight", since: pendingSince(input), sources: sourcesOf(missed) } as const;
    // A stamp that already has this restart pending is left as it is, so that waiting costs no writes.
    const ifDeferred: StampEvent[] =
      stamp && !drift.outdated ? status.events : [...events, { type: "restart-deferred", restart: pending }];
    return restart(input, missed, events, ifDeferred);
  }
  if (older.changes.length === 0) return undefined;
  const verdict: VerdictData = {
    outcome: "stale",
    cause: { type: "suspected" },
    changed: namesOf(found.sources),
    since: found.since,
    stalePods: older.pods.length,
  };
  return { ...input.base, verdict, events: withStalePods(input) };
}

function podsHaveChanges(input: RuleInput): Decision | undefined {
  const { base, behind, pods = [] } = input;
  if (behind.changes.length === 0) return undefined;
  const verdict = restamped({ type: "pods-current", hasPods: pods.length > 0 }, behind.changes);
  const events = withStalePods(input);
  // A deploy that corrects the config replaces the rollout that failed, and is not to blame for that failure.
  const rollout = base.rollout?.state;
  const corrects = rollout?.type === "failed" && correctsFailure(rollout, behind.changes);
  if (!corrects) return { ...base, verdict, events };
  return { ...base, verdict, rollout: undefined, events: [...events, { type: "rollout-finished" }] };
}

function whyNoRestart(input: RuleInput): VerdictData {
  const { stamp, drift, recovered, status } = input;
  if (!stamp || drift.firstSight.length > 0) {
    return { outcome: "adopted", cause: { type: "first-sight", hadStamp: stamp !== undefined }, changed: [] };
  }
  if (drift.outdated) return restamped({ type: "follows" }, []);
  if (stamp.pending.type !== "none") return restamped({ type: "no-longer-owed" }, []);
  if (recovered) return restamped({ type: "recovered" }, []);
  return verdictOnRollout(status, input);
}

/** The decision to restart, with the events to record if it goes ahead and those to record if it is deferred. */
function restart(input: RuleInput, changes: Change[], events: StampEvent[], ifDeferred: StampEvent[]): Decision {
  const { base, workload, policy, stamp, token, pods, runs = [] } = input;
  const { closed } = workload.progress;
  const [direct, strategy] = [directStrategyFor(workload, policy), strategyFor(workload, policy)];
  const about = { changes, changed: unique(changes.map(({ id }) => id)) };
  if (direct.replacedBy === "restamp" && !pods) {
    const cause = { type: "pods-unknown", strategy: direct.name, kind: workload.kind } as const;
    return { ...base, verdict: { outcome: "failed", cause, ...about } };
  }

  const decision: Decision = {
    ...base,
    requeueAt: undefined,
    verdict: {
      outcome: strategy.outcome ?? "restarted",
      cause: { type: "changed", heldBy: whyHeld(direct, workload) },
      since: stalePodsOf(afterEvents(stamp, events))?.since,
      notes: cachedOn(changes, input) && [{ type: "may-be-cached" }],
      ...about,
    },
    events,
    restart: {
      ...originOfRestart(changes, strategy, base.rollout, input),
      direct,
      token: { hash: token.hash, count: Math.min(token.count + 1, highestCount) },
      changes,
      pendingSince: pendingSince(input),
      ifDeferred,
      pods,
    },
  };
  if (closed) return defer(decision, { type: "suspended", why: closed });
  return runs.length > 0 ? defer(decision, { type: "run-going", jobs: runs }) : decision;
}

function recordSources(input: VerdictInput): SourcesRecorded {
  const { workload, dependencies, stamp, now } = input;
  const { hash, recorded } = recordedSourcesOf(workload.rules.all, dependencies, stamp?.recorded, input);
  const count = Math.max(stamp?.count ?? 0, commitOf(stamp)?.count ?? 0, lastToken(input)?.count ?? 0);
  return { type: "sources-recorded", recorded, hash, count, recordedAt: now, template: workload.template.fingerprint };
}

/** Also notes the pods that a rollout is about to replace, in case it never does. */
function withStalePods(input: RuleInput): StampEvent[] {
  const { record, behind, stamp } = input;
  if (behind.changes.length === 0) return record;
  // The pods that started before the first of the changes all run the stamp's config.
  const pending = deferredRestartOf(stamp);
  const changedAt = !pending
    ? firstWrite(behind.changes, input)
    : pending.type === "changed"
      ? pending.changedAt
      : undefined;
  const hash = input.pods?.every((pod) => lastReadConfigAt(pod) < (changedAt ?? 0)) ? stamp!.hash : undefined;
  return [...record, { ...recordStalePods(behind, "known", input), hash, cache: cachedOn(behind.changes, input) }];
}

/** Without a write time, a change may have come at any moment since the stamp. */
function firstWrite(changes: Change[], { stamp, now }: VerdictInput): number {
  return lowest(
    changes.map(({ writtenAt }) => Math.min(writtenAt?.at ?? stamp!.recordedAt, now)),
    now,
  );
}

function pendingSince({ stamp, now }: VerdictInput): number {
  return deferredRestartOf(stamp)?.since ?? now;
}

function restamped(cause: Cause, changes: Change[]): VerdictData {
  return { outcome: "restamped", cause, changes, changed: changes.map(({ id }) => id) };
}
