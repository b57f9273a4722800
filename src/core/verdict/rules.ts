import { minute, second } from "../../util/duration.ts";
import { shortHash } from "../../util/hash.ts";
import { highest, lowest } from "../../util/lists.ts";
import type { Cause, VerdictData } from "../model/causes.ts";
import { type Change, exposuresIn, namesOf, sourcesOf } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { contentOf, isSharedId, isUnseen, localId } from "../model/source.ts";
import type { Pod, Workload } from "../model/workload.ts";
import { isUsed } from "../selection/dependencies.ts";
import { whyNotRerun } from "../selection/settings.ts";
import { keyingOf } from "../stamp/digest.ts";
import { isRecorded } from "../stamp/entries.ts";
import { recordedSourcesOf } from "../stamp/record.ts";
import { commitOf, deferredRestartOf, rolloutOf, stalePodsOf } from "../stamp/state.ts";
import { exposuresOf } from "./brought.ts";
import { type Decision, defer, reloading, withNote } from "./decision.ts";
import { followDeploy } from "./deploys.ts";
import { isContested, isRestored } from "./drift.ts";
import { lastToken, strategyFor, type VerdictInput } from "./input.ts";
import { cachedOn, cachedStall, mayHaveInherited } from "./kubelet-cache.ts";
import { hasByPin, restartCommand, undoneWithRevision } from "./pinned.ts";
import {
  awaitsFirstPod,
  hasRunSince,
  lastingPods,
  lastReadConfigAt,
  podsAlreadyHave,
  writtenAfter,
  writtenAfterCreation,
} from "./pod-age.ts";
import { decide, oldPodsRunToday, pendingSince, restart, type RuleInput } from "./restart.ts";
import { verdictOnRollout } from "./rollout-verdict.ts";
import { activeRolloutOf, observeRollout } from "./rollout.ts";
import { type Evidence, findUndoneRestart, pendingFromFirstSight, recordStalePods } from "./stale-pods.ts";
import { afterEvents, type SourcesRecorded, type StampEvent } from "./transition.ts";

const longestWaitForPod = minute;

type VerdictRule = (input: RuleInput) => Decision | undefined;

/** The first rule that applies gives the verdict. docs/how-it-decides.md has them as a table. */
const rules: VerdictRule[] = [
  alreadyRestarted,
  revertedUnderOldPods,
  needsNoRun,
  notRerun,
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
  const halted = dependencies.filter((each) => isUsed(each) && evidence.halted?.has(localId(each.id)));
  const input: RuleInput = {
    ...evidence,
    base: {
      workload,
      seen: {
        stamp,
        restarts: stamp?.restarts ?? [],
        pods: evidence.pods,
        rollout: activeRolloutOf(status, evidence, drift.changes),
        proved: status.proved && exposuresOf(status.proved, dependencies, drift.changes).sources,
        halted: halted.length > 0 ? halted.map(({ id, source, keys }) => ({ id, source, inUse: keys })) : undefined,
      },
      requeueAt: status.soakEndsAt,
    },
    token: { hash, count },
    record: [...status.events, ...(recorded ? [recorded] : []), ...suspected],
  };
  for (const rule of rules) {
    const decision = rule(input);
    if (decision) return decision;
  }
  return decide(input, whyNoRestart(input), input.record);
}

/** Another restart would be a fight with whatever wound the last one back. */
function alreadyRestarted(input: RuleInput): Decision | undefined {
  const outlived = input.drift.outdated && findUndoneRestart(input, input.token.hash);
  if (!outlived) return undefined;
  const events = [...input.record, outlived];
  const stale = afterErasure(input, events);
  if (stale) return decide(input, stale, events);
  const verdict = restamped({ type: "undone" }, input.drift.changes);
  const decision = decide(input, verdict, events);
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
  const { status, drift, workload, pods = [] } = input;
  const hasOnlyOldPods = workload.progress.state === "done" && status.stalePods?.length === pods.length;
  if (drift.changes.length === 0 || !hasOnlyOldPods || !oldPodsRunToday(input)) return undefined;
  const verdict = restamped({ type: "pods-current", hasPods: true }, drift.changes);
  const decision = decide(input, verdict, [...input.record, { type: "stale-pods-gone" }, { type: "rollout-finished" }]);
  return { ...decision, seen: { ...decision.seen, rollout: undefined, proved: exposuresIn(drift.changes) } };
}

/** A Job does work when it runs, so it is not run for config that it has had from its start or has run with. */
function needsNoRun(input: RuleInput): Decision | undefined {
  const { workload, stamp, behind, record } = input;
  const { changes } = behind;
  if (!workload.kind.runsToCompletion || changes.length === 0) return undefined;
  const writtenAt = highest(
    changes.map((change) => change.writtenAt?.at ?? Infinity),
    0,
  );
  const isMoved = (stamp!.recorded.home ?? homeOf(workload)) !== homeOf(workload);
  if (isMoved || writtenAt < workload.createdAt) {
    return decide(input, restamped({ type: "new-object" }, changes), record);
  }
  const hasRun = changes.every((change) => hasRunSince(change, input));
  return hasRun ? decide(input, restamped({ type: "already-ran" }, changes), record) : undefined;
}

/** A task may bill customers or migrate a database, so it runs for a change only if it has asked to. */
function notRerun(input: RuleInput): Decision | undefined {
  const { workload, policy, behind, record } = input;
  const why = whyNotRerun(workload, policy);
  // A notification runs nothing.
  if (!why || behind.changes.length === 0 || policy.delegate?.outcome === "notified") return undefined;
  const cause: Cause = workload.kind.runs
    ? { type: "next-run" }
    : { type: "not-rerun", owner: why === "owned" ? workload.owner : undefined };
  return decide(input, restamped(cause, behind.changes), record);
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
    // The same goes for one that may only have been marked as a match, unless the stamp knows what it held before.
    const isJustMatched =
      source!.matched && stamp?.template === input.workload.template.fingerprint && !stamp.recorded.waived?.[id];
    if (isJustMatched && contentOf(source!, inUse).mayBeMetadata) return false;
    // Its owner may have undone a restart for this write, and erased the stamp that said so.
    if (wasPassedBefore && input.workload.owner && writtenAt!.at + second <= input.lastPassAt!) return false;
    // Passes under an earlier key have seen this write, and left the workload as it was.
    const entry = stamp?.recorded.sources[id];
    if (isRecorded(entry) && !keyingOf(entry, input.key) && !isRestored(input.workload, stamp)) return false;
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
  return decide(input, verdict, withStalePods(input));
}

function podsHaveChanges(input: RuleInput): Decision | undefined {
  const { behind, pods = [] } = input;
  if (behind.changes.length === 0) return undefined;
  const inherited = behind.pods.length === 0 ? mayHaveInherited(behind.changes, input) : undefined;
  if (inherited) {
    const cause = { type: "suspected", cached: cachedStall(input.workload, inherited.pods!.stale) } as const;
    const stale: VerdictData = { outcome: "stale", cause, changed: namesOf(inherited.sources), since: inherited.since };
    return followDeploy(decide(input, stale, [...input.record, inherited]), input);
  }
  const verdict = restamped({ type: "pods-current", hasPods: pods.length > 0 }, behind.changes);
  return followDeploy(decide(input, verdict, withStalePods(input)), input);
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
  const { action } = decision;
  return action.type === "restart" ? { ...decision, action: { ...action, pendingSince: stale.since } } : decision;
}

function whyNoRestart(input: RuleInput): VerdictData {
  const { stamp, drift, recovered, status } = input;
  if (!stamp || drift.firstSight.length > 0) {
    return { outcome: "adopted", cause: { type: "first-sight", hadStamp: stamp !== undefined }, changed: [] };
  }
  // Bringing the stamp up to date must not hide old pods, or the end of a reload.
  const undone = status.phase === "rolling" && !input.base.seen.rollout?.undone ? [] : undoneWithRevision(input);
  const onRollout: VerdictData =
    undone.length > 0
      ? {
          outcome: "stale",
          cause: { type: "pinned-back", command: restartCommand(input.workload) },
          changed: undone,
          stalePods: input.pods?.length,
        }
      : verdictOnRollout(status, input);
  const isQuiet = onRollout.outcome === "current" && onRollout !== reloading;
  if (drift.outdated) return isQuiet ? restamped({ type: "follows" }, []) : onRollout;
  if (stamp.pending.type !== "none") return restamped({ type: "no-longer-owed" }, []);
  if (recovered) return afterErasure(input, input.record) ?? restamped({ type: "recovered" }, []);
  return onRollout;
}

function recordSources(input: VerdictInput): SourcesRecorded {
  const { workload, sources, dependencies, stamp, drift, now } = input;
  const contested = isContested(stamp, input);
  const { hash, recorded } = recordedSourcesOf(workload.rules.all, dependencies, stamp?.recorded, input, {
    isKept: (id) => isUnseen(id, sources) || (contested && !drift.changes.some((change) => change.id === id)),
    isContested: contested,
    home: homeOf(workload),
  });
  const count = Math.max(stamp?.count ?? 0, commitOf(stamp)?.count ?? 0, lastToken(input)?.count ?? 0);
  // The clock may be a second behind, and a stamp that is older than its workload is taken to be from a backup.
  const recordedAt = Math.max(now, workload.createdAt);
  return { type: "sources-recorded", recorded, hash, count, recordedAt, template: workload.template.fingerprint };
}

/** Also notes the pods that a rollout is about to replace, in case it never does. */
function withStalePods(input: RuleInput): StampEvent[] {
  const { record, behind, stamp } = input;
  if (behind.changes.length === 0) return record;
  // The pods that started before the first of the changes all run the stamp's config.
  const pending = deferredRestartOf(stamp);
  const changedAt = pending ? pending.changedAt : firstWrite(behind.changes, input);
  const hasOldConfig = (pod: Pod): boolean =>
    behind.changes.every((change) => !(hasByPin(pod, change, input) ?? lastReadConfigAt(pod) >= (changedAt ?? 0)));
  const hash = input.pods?.every(hasOldConfig) ? stamp!.hash : undefined;
  return [...record, { ...recordStalePods(behind, "known", input), hash, cache: cachedOn(behind.changes, input) }];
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
