import { minute, second } from "../../util/duration.ts";
import { extend } from "../../util/extend.ts";
import { shortHash } from "../../util/hash.ts";
import { highest, lowest } from "../../util/lists.ts";
import type { Cause, VerdictData } from "../model/causes.ts";
import { type Change, namesOf, sourcesOf } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { contentOf, isSharedId, isUnseen } from "../model/source.ts";
import type { Pod, Workload } from "../model/workload.ts";
import { recordedSourcesOf } from "../stamp/record.ts";
import { commitOf, deferredRestartOf, rolloutOf, stalePodsOf } from "../stamp/state.ts";
import { type Decision, defer, withNote } from "./decision.ts";
import { isContested } from "./drift.ts";
import { lastToken, strategyFor, type VerdictInput } from "./input.ts";
import { cachedOn } from "./kubelet-cache.ts";
import { correctsFailure } from "./origin.ts";
import {
  awaitsFirstPod,
  lastingPods,
  lastReadConfigAt,
  podsAlreadyHave,
  writtenAfter,
  writtenAfterCreation,
} from "./pod-age.ts";
import { stepOn } from "./reload.ts";
import { pendingSince, restart, type RuleInput } from "./restart.ts";
import { verdictOnRollout } from "./rollout-verdict.ts";
import { activeRolloutOf, exposuresOf, observeRollout } from "./rollout.ts";
import { type Evidence, findUndoneRestart, pendingFromFirstSight, recordStalePods } from "./stale-pods.ts";
import { afterEvents, type SourcesRecorded, type StampEvent } from "./transition.ts";

const longestWaitForPod = minute;

type VerdictRule = (input: RuleInput) => Decision | undefined;

/** The first rule that applies gives the verdict. docs/how-it-decides.md has them as a table. */
const rules: VerdictRule[] = [
  alreadyRestarted,
  revertedUnderOldPods,
  needsNoRun,
  changed,
  olderAtFirstSight,
  podsHaveChanges,
  evictsStalePods,
  reloadGivenUp,
];

export function applyRules(evidence: Evidence): Decision {
  const { workload, stamp, status, dependencies, drift, suspects } = evidence;
  const isCurrent = stamp && !drift.outdated && stamp.pending.type === "none";
  const recorded = isCurrent ? undefined : recordSources(evidence);
  const { hash, count } = recorded ?? stamp!;
  const suspected = suspects.changes.length > 0 ? [recordStalePods(suspects, "suspected", evidence)] : [];
  const input: RuleInput = extend(evidence, {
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
  });
  for (const rule of rules) {
    const decision = rule(input);
    if (decision) return decision;
  }
  return extend(input.base, { verdict: whyNoRestart(input), events: input.record });
}

/** Another restart would be a fight with whatever wound the last one back. */
function alreadyRestarted(input: RuleInput): Decision | undefined {
  const outlived = input.drift.outdated && findUndoneRestart(input, input.token.hash);
  if (!outlived) return undefined;
  const events = [...input.record, outlived];
  const stale = afterErasure(input, events);
  if (stale) return { ...input.base, verdict: stale, events };
  const verdict = restamped({ type: "undone" }, input.drift.changes);
  const decision = { ...input.base, verdict, events };
  return verdict.changed.length > 0
    ? withNote(decision, { type: "undo-keeps-source", sources: verdict.changed })
    : decision;
}

/** An operator that erases the stamp on every pass would otherwise keep the workload `restamped` for ever. */
function afterErasure(input: RuleInput, events: StampEvent[]): VerdictData | undefined {
  if (input.workload.stampText !== undefined) return undefined;
  const after = { ...input, stamp: afterEvents(input.stamp, events) };
  const verdict = verdictOnRollout(observeRollout(after), after);
  return verdict.outcome === "stale" ? verdict : undefined;
}

/** The workload was rolled back to its old pods, and then the source was put back to what those pods run. */
function revertedUnderOldPods(input: RuleInput): Decision | undefined {
  const { status, token, drift, workload, policy, pods = [] } = input;
  const stale = stalePodsOf(status.stamp);
  if (stale?.hash !== token.hash || stale.cache || !policy.trustPodAge || workload.progress.state !== "done")
    return undefined;
  const neverLeft = (pod: Pod): boolean =>
    status.stalePods!.includes(pod) && (pod.restartedAt ?? 0) < stale.since && !stepOn(pod, input.stamp?.count);
  if (drift.changes.length === 0 || pods.length === 0 || !pods.every(neverLeft)) return undefined;
  return {
    ...input.base,
    rollout: undefined,
    verdict: restamped({ type: "pods-current", hasPods: true }, drift.changes),
    events: [...input.record, { type: "stale-pods-gone" }, { type: "rollout-finished" }],
  };
}

/** A Job does work when it runs, so it is not run for config that it has had from its start or has run with. */
function needsNoRun(input: RuleInput): Decision | undefined {
  const { base, workload, stamp, behind, record, lastRunAt = 0 } = input;
  const { changes } = behind;
  if (!workload.kind.runsToCompletion || changes.length === 0) return undefined;
  const writtenAt = highest(
    changes.map((change) => change.writtenAt?.at ?? Infinity),
    0,
  );
  const isRestored = (stamp!.recorded.of ?? homeOf(workload)) !== homeOf(workload);
  if (isRestored || writtenAt < workload.createdAt) {
    return { ...base, verdict: restamped({ type: "new-object" }, changes), events: record };
  }
  const hasRun = input.policy.trustPodAge && writtenAt < Math.max(lastRunAt, workload.progress.lastScheduledAt ?? 0);
  return hasRun ? { ...base, verdict: restamped({ type: "already-ran" }, changes), events: record } : undefined;
}

/** A restore into another namespace gives every Secret other digests, so the stamp of a Job says where it was made. */
function homeOf({ kind, namespace }: Workload): string | undefined {
  return kind.runsToCompletion ? shortHash(namespace, 6) : undefined;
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
    to: input.token.hash,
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
  // An earlier pass has seen such a workload. Either it has just opted in, or something has erased its stamp.
  const wasPassedBefore = !stamp && input.workload.createdAt < (input.lastPassAt ?? 0);
  const fellBetweenPasses = ({ id, writtenAt, source, inUse }: Change): boolean => {
    // A shared source that is new to the stamp may only have been given consent.
    if (isSharedId(id) || (wasPassedBefore && contentOf(source!, inUse).mayBeMetadata)) return false;
    return writtenAt!.at > installedAt && now - writtenAt!.at < policy.firstSightWindow;
  };
  const missed = [
    ...[...older.changes, ...writtenAfterCreation(input)].filter(fellBetweenPasses),
    ...pendingFromFirstSight(input),
  ];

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

/** Pods that an earlier restart did not replace, in a workload that has since asked for eviction. */
function evictsStalePods(input: RuleInput): Decision | undefined {
  const { workload, policy, status } = input;
  const stale = stalePodsOf(status.stamp);
  if (stale?.type !== "known" || stale.cache || !status.stalePods?.length) return undefined;
  const isEvicting = rolloutOf(status.stamp)?.strategy.replacedBy === "restamp";
  if (isEvicting || strategyFor(workload, policy).replacedBy !== "restamp") return undefined;
  if (!["held", "reverted"].includes(verdictOnRollout(status, input).cause.type)) return undefined;

  return restartStalePods(input);
}

function reloadGivenUp(input: RuleInput): Decision | undefined {
  const rollout = rolloutOf(input.status.stamp);
  const isGivenUp = rollout?.type === "progressing" && rollout.undelivered && stalePodsOf(input.status.stamp);
  return isGivenUp && input.workload.settings.reloadFallback !== "stale" ? restartStalePods(input) : undefined;
}

function restartStalePods(input: RuleInput): Decision {
  const { status, dependencies, record } = input;
  const stale = stalePodsOf(status.stamp)!;
  const changes = namesOf(stale.sources).map((id): Change => {
    const dependency = dependencies.find((each) => each.id === id);
    const keys = own(rolloutOf(status.stamp)?.keys, id);
    return { id, how: "edited", source: dependency?.source, keys, inUse: dependency?.keys };
  });
  const decision = restart(input, changes, record, record);
  // No restart is noted as pending, since the stale pods say the same. So the wait counts from when they were found.
  return { ...decision, restart: decision.restart && { ...decision.restart, pendingSince: stale.since } };
}

function whyNoRestart(input: RuleInput): VerdictData {
  const { stamp, drift, recovered, status } = input;
  if (!stamp || drift.firstSight.length > 0) {
    return { outcome: "adopted", cause: { type: "first-sight", hadStamp: stamp !== undefined }, changed: [] };
  }
  if (drift.outdated) return restamped({ type: "follows" }, []);
  if (stamp.pending.type !== "none") return restamped({ type: "no-longer-owed" }, []);
  if (recovered) return afterErasure(input, input.record) ?? restamped({ type: "recovered" }, []);
  return verdictOnRollout(status, input);
}

function recordSources(input: VerdictInput): SourcesRecorded {
  const { workload, sources, dependencies, stamp, drift, now } = input;
  const contested = isContested(stamp, input);
  const { hash, recorded } = recordedSourcesOf(workload.rules.all, dependencies, stamp?.recorded, input, {
    isKept: (id) => isUnseen(id, sources) || (contested && !drift.changes.some((change) => change.id === id)),
    isContested: contested,
    of: homeOf(workload),
  });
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
  return [...record, extend(recordStalePods(behind, "known", input), { hash, cache: cachedOn(behind.changes, input) })];
}

/** Without a write time, a change may have come at any moment since the stamp. */
function firstWrite(changes: Change[], { stamp, now }: VerdictInput): number {
  return lowest(
    changes.map(({ writtenAt }) => Math.min(writtenAt?.at ?? stamp!.recordedAt, now)),
    now,
  );
}

function restamped(cause: Cause, changes: Change[]): VerdictData {
  return { outcome: "restamped", cause, changes, changed: changes.map(({ id }) => id) };
}
