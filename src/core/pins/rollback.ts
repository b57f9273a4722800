import { second } from "../../util/duration.ts";
import { describeFailure, type VerdictData } from "../model/causes.ts";
import { type Exposure, keysOverlap } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { currentPins, type Pin, type PinnedWorkload, pinPolicyName, type Pins, type PinTable } from "../model/pins.ts";
import type { DecisionContext, Key } from "../model/policy.ts";
import { type Content, localId, type Source, sourceId, type SourceId } from "../model/source.ts";
import { type Pod, refOf } from "../model/workload.ts";
import { podsOn } from "../pacing/halt.ts";
import { type Halt, hasHaltedValue, holdsValue, isInForce, sourceNamespaceOf } from "../pacing/halts.ts";
import type { Paced } from "../pacing/pace.ts";
import { isOtherContent, versionNameOf } from "../stamp/versions.ts";
import { type Decision, eventsOf, nothingChanged, type Restart, restartOf, withNote } from "../verdict/decision.ts";
import type { Drifted } from "../verdict/drift.ts";
import { planNextStep } from "../verdict/eviction.ts";
import { troubleOf } from "../verdict/health.ts";
import { isPinnedElsewhere, readsLive } from "../verdict/pinned.ts";
import { lately } from "../verdict/restart.ts";
import { type EntryContext, lostVersionsOf } from "./entry.ts";
import { revisionKeyOf } from "./keys.ts";

// A rollback is a restart with another target: the workload is judged against earlier versions in place of its sources.

/** How many earlier versions are read to find one without the halted value. */
const mostCandidates = 3;

/** The policy may miss a pin for a moment after it is written. A pod that is newer than this shows that it does not work. */
const policyLag = 10 * second;

/** The latest halt on the source as it is now, in its own namespace or from a copy. */
export function haltOn(source: Source, halts: Halt[], key: Key | undefined): Halt | undefined {
  const id = sourceId(source.kind, source.name);
  return halts.findLast(
    (halt) =>
      localId(halt.source) === id &&
      halt.liftedAt === undefined &&
      (sourceNamespaceOf(halt) === source.namespace
        ? isInForce(halt)
        : halt.coversCopies && source.kind !== "Secret") &&
      hasHaltedValue(source, halt, key),
  );
}

/** A person's rollback is for one namespace. Its copies elsewhere are only halted. */
export function isAskedFor(halt: Halt, { namespace }: Source): boolean {
  return halt.rollback !== undefined && halt.namespace === namespace;
}

/** Whether a healthy workload goes back too. One that has long run the value has shown that it can. */
export function sharesFate(halt: Halt, source: Source, pin: Pin | undefined): boolean {
  if (halt.rollback) return isAskedFor(halt, source);
  return pin !== undefined && pin.since <= halt.at && halt.at - pin.since < lately;
}

/** The names of the versions to go back to from a halt, the best first. */
export function goodVersions({ sources }: PinTable, source: Source, halt: Halt, key: Key | undefined): string[] {
  if (isAskedFor(halt, source)) return [halt.rollback!.to];
  const good = (own(sources, sourceId(source.kind, source.name)) ?? []).filter(
    ({ name, verdict }) => verdict === "good" && name !== versionNameOf(source, key),
  );
  return good
    .map(({ name }) => name)
    .reverse()
    .slice(0, mostCandidates);
}

/** The workloads that may have the version of a halt which has just been set. */
export function exposedToNewHalts({ decisions, state }: Paced, before: Halt[]): Decision[] {
  const isNew = (halt: Halt): boolean =>
    isInForce(halt) &&
    !before.some((other) => other.source === halt.source && other.workload === halt.workload && other.at === halt.at);
  const ids = new Set(state.halts.filter(isNew).map(({ source }) => localId(source)));
  return ids.size === 0
    ? []
    : decisions.filter(
        ({ workload, seen }) => (seen.rollout ?? !seen.needs) && workload.references.some(({ id }) => ids.has(id)),
      );
}

/** A source that the workload has to go back on. */
export interface Retreat {
  id: SourceId;
  source: Source;
  halt: Halt;
  candidates: string[];
}

export function retreatsOf(
  decision: Decision,
  { drift }: Drifted,
  pins: Pins,
  table: PinTable,
  halts: Halt[],
  context: DecisionContext,
): Retreat[] {
  const { seen, workload, verdict } = decision;
  const { policy, key } = context;
  const { rollout } = seen;
  if (workload.kind.runsToCompletion || !seen.stamp || verdict.outcome === "failed") return [];
  return (seen.halted ?? []).flatMap((exposure) => {
    const { id, source, inUse } = exposure;
    const halt = seen.pinning?.sources.some((each) => each.id === id) && haltOn(source!, halts, key);
    if (!halt || (seen.stamp!.rolledBackAt ?? 0) >= halt.at) return [];
    // An old credential may be dead, so only a person takes a Secret back.
    if (!isAskedFor(halt, source!) && (!policy.rollbackOnFailure || source!.kind === "Secret")) return [];

    // The stamp has a halted value if the source still has it, and it is not among what has changed since.
    const change =
      verdict.outcome === "restamped"
        ? undefined
        : drift.changes.find((each) => each.id === id || each.how === "group");
    const hasIt = halt.values.some(
      (value) =>
        keysOverlap(inUse, value.keys) &&
        holdsValue(source!, halt, value, key) &&
        !(change && keysOverlap(change.keys, value.keys)),
    );
    // A deploy may need the config that it brought, and a person may have let a workload past the halt.
    const pin = own(pins, id);
    const isMeant =
      ((halt.rollback !== undefined || pin?.by === "restart") && sharesFate(halt, source!, pin)) ||
      (halt.namespace === workload.namespace &&
        halt.workload === refOf(workload) &&
        rollout?.state.type === "failed") ||
      podsOn(halt, exposure, decision, context).some((pod) => troubleOf(pod, context));
    // It has failed on the value before this one, and the halt keeps this one from it.
    const isStranded =
      pin?.by === "restart" &&
      rollout?.state.type === "failed" &&
      rollout.state.wasHealthy &&
      rollout.outdated.some((each) => each.id === id);
    if (!(hasIt && isMeant) && !isStranded) return [];
    const candidates = goodVersions(table, source!, halt, key).filter((name) => !isStranded || name !== pin.version);
    return { id, source: source!, halt, candidates };
  });
}

/** An earlier version, standing in for its source. It has no write time, so no pod's age proves anything about it. */
export function standingIn(live: Source, version: Source): Source {
  const timeless = ({ fingerprint }: Content): Content => ({ fingerprint });
  const { keys, valueHashes, whole, parts } = version;
  return {
    ...live,
    keys,
    valueHashes,
    whole: timeless(whole),
    parts: parts && new Map([...parts].map(([id, content]) => [id, timeless(content)])),
    writers: undefined,
  };
}

/** The sources whose changes the rollback would bring along, past every gate, to a workload that has something to lose. */
export function carriedAlong(
  back: Decision,
  { seen, workload }: Decision,
  versions: Map<SourceId, string>,
): SourceId[] {
  if (workload.progress.available === 0 || seen.rollout?.state.type === "failed") return [];
  return (restartOf(back)?.changes ?? []).map(({ id }) => id).filter((id) => !versions.has(id));
}

/** Turns the decision that was made against earlier versions into a rollback. */
export function asRollback(decision: Decision, versions: Map<SourceId, string>, halt: Halt): Decision {
  const given = restartOf(decision);
  const changed = [...versions.keys()];
  const verdict: VerdictData = {
    ...decision.verdict,
    cause: { type: "rolled-back", versions: [...versions.values()], how: describeFailure(halt) },
    changed,
    notes: undefined,
    runs: "previous",
  };
  // With no restart, its pods are on those versions already, as after `kubectl rollout undo`.
  if (!given)
    return decision.verdict.outcome === "restamped"
      ? { ...decision, verdict, seen: { ...decision.seen, proved: undefined } }
      : decision;

  const restart: Restart = {
    ...given,
    origin: { ...given.origin, isRollback: true, exempt: true, soak: 0, checks: undefined },
    records: given.records.map(({ source, added, changed, removed }) => ({
      source,
      how: "rolled-back",
      added,
      changed,
      removed,
    })),
    leavesGood: undefined,
    // The stamp describes the sources as they are, so a rollback that has to wait has nothing to keep pending.
    ifDeferred: given.ifDeferred.filter(({ type }) => type !== "restart-deferred"),
  };
  return { ...decision, verdict, action: restart, seen: { ...decision.seen, needs: undefined, proved: undefined } };
}

/** What pins add to a paced decision: the next step of a rollback, a pod to replace, and what its row has to say. These evictions end an outage, so only a freeze holds them back. */
export function withPinSteps(
  given: Decision,
  entry: PinnedWorkload | undefined,
  halts: Halt[],
  context: DecisionContext & Pick<EntryContext, "exists"> & { isFrozen: boolean },
): Decision {
  const { seen, verdict, action } = given;
  if (!seen.pinning || action.type === "restart" || action.type === "evict") return given;
  const pins = currentPins(entry);
  const behind = seen.pinning.sources.flatMap(({ id, digest }) =>
    own(pins, id) && isOtherContent(pins[id]!, digest) ? pins[id]! : [],
  );
  let decision: Decision = behind.length > 0 ? { ...given, verdict: { ...verdict, runs: "previous" } } : given;
  if (behind.some(({ by }) => by === "rollback")) decision = withNote(decision, { type: "was-rolled-back" });

  if (context.isFrozen) return decision;

  // The restart that waits behind the halt must not keep the rollback from finishing.
  if (seen.rollout?.state.isRollback) {
    const stepped = planNextStep({ ...decision, verdict: nothingChanged }, context.now);
    if (stepped.action.type === "evict") return { ...stepped, verdict: decision.verdict };
  }

  const pod = podToReplace(given, pins, halts, context);
  if (pod) {
    const evicting: Decision = {
      ...decision,
      action: { type: "evict", pod, unblocks: true, events: eventsOf(decision) },
      requeueAt: context.now + second,
    };
    return withNote(evicting, { type: "replacing-pod", pod: pod.name });
  }
  const newest = seen.pinning.revisions?.find((revision) => revisionKeyOf(given.workload, revision) === entry?.newest);
  const missed = seen.pods?.find(
    (each) =>
      each.revision === newest?.name &&
      Object.entries(pins).some(([id, { since }]) => readsLive(each, id) && each.createdAt > since + policyLag),
  );
  return missed ? unpinned(decision, `the policy ${pinPolicyName} did not pin the pod ${missed.name}`) : decision;
}

/** A pod that is down for a reason which its successor will not have: a halted source, or a version that is gone. */
function podToReplace(
  decision: Decision,
  pins: Pins,
  halts: Halt[],
  context: DecisionContext & Pick<EntryContext, "exists">,
): Pod | undefined {
  const { pods = [], halted = [] } = decision.seen;
  const broken = halted.flatMap((exposure) => {
    const [halt, pin] = [haltOn(exposure.source!, halts, context.key), own(pins, exposure.id)];
    if (!halt || !pin || !isPinnedElsewhere(exposure, { pins, key: context.key })) return [];
    return podsOn(halt, exposure, decision, context).filter(
      (pod) => pod.createdAt <= pin.since + policyLag && troubleOf(pod, context),
    );
  });
  return broken[0] ?? pods.find((pod) => !pod.ready && lostVersionsOf(pod, context).length > 0);
}

export function unpinned(decision: Decision, error: string): Decision {
  const { verdict } = decision;
  return verdict.cause.type === "unchanged"
    ? { ...decision, verdict: { ...verdict, cause: { type: "unpinned", error } } }
    : withNote(decision, { type: "unpinned", error });
}

/** A source that has been put back to the version that the workload was rolled back to is one that it runs well with. */
export function withRevertProven(decision: Decision, pins: Pins): Decision {
  const { seen, workload } = decision;
  const isReverted = ({ id }: Exposure): boolean =>
    own(pins, id)?.by === "rollback" &&
    seen.pinning!.sources.some((each) => each.id === id && each.digest === pins[id]!.digest);
  const reverted = workload.progress.state === "done" ? (seen.halted ?? []).filter(isReverted) : [];
  return reverted.length > 0
    ? { ...decision, seen: { ...seen, proved: [...(seen.proved ?? []), ...reverted] } }
    : decision;
}
