import { compareText, groupBy, highest, lowest, unique } from "../../util/lists.ts";
import { type Change, joinSources, keysOverlap, namesOf, sourcesOf } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { defaultSoak, provesRollouts } from "../model/policy.ts";
import type { SourceId } from "../model/source.ts";
import type { StrategyTraits } from "../model/strategy.ts";
import type { Pod } from "../model/workload.ts";
import type { ChangeRecord } from "../stamp/schema.ts";
import { isOwn, type RolloutOrigin, type StartedRollout } from "../stamp/state.ts";
import { mostChangedKeys } from "../stamp/values.ts";
import { checksAtStart } from "./checks.ts";
import type { ActiveRollout } from "./decision.ts";
import { baselineOf } from "./health.ts";
import type { VerdictInput } from "./input.ts";

/** The characters that a stamp has for the names of changed keys. */
const roomForKeys = 1000;

/** What the stamp will say of a restart, so that any later pass can follow it and judge it. */
export function originOfRestart(
  changes: Change[],
  strategy: StrategyTraits,
  active: ActiveRollout | undefined,
  input: VerdictInput,
  isKnownGood = false,
): RolloutOrigin {
  const { pods, now, stamp } = input;
  const earlier = active?.phase === "watching" ? undefined : active?.state;
  // A restart that replaces an unfinished one is judged by how the workload was before either of them.
  const { wasHealthy, wasCrashing, exitsAtStart, crashedAfter } =
    earlier && isOwn(earlier) ? earlier : baselineOf(pods ?? [], input);
  const isJudged = strategy.replacedBy !== "nobody" && !isKnownGood && !changes.some(({ source }) => source?.urgent);
  const checks = isJudged ? checksAtStart(earlier, input) : undefined;
  const usual = soakFor(changes, earlier, input, isKnownGood);
  const soak = checks ? highest([usual ?? 0, ...input.workload.settings.checks!.map((each) => each.soak)], 0) : usual;
  return {
    at: now,
    strategy,
    sources: joinSources(sourcesOf(changes), earlier?.sources),
    keys: keysOf(changes, earlier),
    changedSince: earlier ? earlier.changedSince : stamp?.recordedAt,
    wasHealthy,
    wasCrashing,
    exitsAtStart,
    crashedAfter,
    soak,
    checks,
    byPods: (soak !== undefined && pods !== undefined) || undefined,
    exempt: isKnownGood || (!wasHealthy && hasNothingToLose(changes, input)) || undefined,
    supersedes: earlier && true,
    fixes: earlier?.type === "failed" ? (earlier.fixes ?? 0) + 1 : earlier?.fixes,
  };
}

function soakFor(
  changes: Change[],
  earlier: StartedRollout | undefined,
  { workload, policy }: VerdictInput,
  isKnownGood: boolean,
): number | undefined {
  const asked = workload.settings.soak ?? (provesRollouts(policy) ? policy.soak : undefined);
  const wanted = asked && (isKnownGood || changes.some(({ source }) => source?.urgent) ? 0 : asked);
  if (earlier?.type !== "failed" || !earlier.wasHealthy) return wanted;

  // Success lifts the halt on whatever is left of what the workload failed with, so a blink of Ready must not count.
  const isCorrected = asked === undefined ? replacesAll(earlier, changes) : correctsFailure(earlier, changes);
  return isCorrected || isKnownGood ? (wanted ?? 0) : Math.max(wanted ?? 0, defaultSoak);
}

/** It has no replicas, or none of its pods has been ready since before the change. */
function hasNothingToLose(changes: Change[], { workload, pods = [], stamp, pins }: VerdictInput): boolean {
  const { wanted, available } = workload.progress;
  const changedAt = lowest(
    changes.map(({ writtenAt }) => writtenAt?.at ?? stamp?.recordedAt ?? 0),
    0,
  );
  const wasDown = ({ ready, createdAt, readyChangedAt = 0 }: Pod): boolean =>
    !ready && Math.max(createdAt, readyChangedAt) < changedAt;
  // A pin keeps the next pod of an idle workload on a proven version, which is something to lose.
  if (wanted === 0) return !pins;
  return available === 0 && pods.length > 0 && pods.every(wasDown);
}

/** Whether every key that the rollout brought is known to have changed again. */
function replacesAll({ sources, keys }: RolloutOrigin, changes: Change[]): boolean {
  const changed = (id: SourceId): string[] => changes.find((change) => change.id === id)?.keys ?? [];
  return namesOf(sources).every((id) => own(keys, id)?.every((key) => changed(id).includes(key)));
}

/** Whether one of the changes is to a key that the rollout brought. */
export function correctsFailure({ sources, keys }: RolloutOrigin, changes: Change[]): boolean {
  return changes.some(
    (change) => namesOf(sources).includes(change.id) && keysOverlap(own(keys, change.id), change.keys),
  );
}

/** The keys of an unfinished rollout are still unproven, so they stay listed. */
function keysOf(changes: Change[], earlier: RolloutOrigin | undefined): RolloutOrigin["keys"] {
  const lists = [
    ...changes.map(({ id, keys }) => ({ id, keys })),
    ...(earlier?.sources.ids ?? []).map((id) => ({ id, keys: own(earlier?.keys, id) })),
  ];
  let room = roomForKeys;
  const known = [...groupBy(lists, ({ id }) => id)].flatMap(([id, some]) => {
    if (some.some(({ keys }) => !keys)) return [];
    const keys = unique(some.flatMap((each) => each.keys!)).sort(compareText);
    return keys.length <= mostChangedKeys && (room -= JSON.stringify([id, keys]).length) >= 0
      ? [[id, keys] as const]
      : [];
  });
  return known.length > 0 ? Object.fromEntries(known) : undefined;
}

/** What the history says of these changes. A stamp holds it too, so the keys are the first to go, and then sources. */
export function changeRecordsOf(changes: Change[]): ChangeRecord[] {
  let room = roomForKeys;
  return changes.flatMap(({ id, how, source, keys, added = [], removed = [], writtenAt }) => {
    const changed = keys?.filter((key) => !added.includes(key) && !removed.includes(key)) ?? [];
    const writers = unique([...added, ...changed].flatMap((key) => source?.writers?.[source.keys.indexOf(key)] ?? []));
    const by = writers.join(", ") || (writtenAt ?? (source?.writers ? undefined : source?.touched))?.by;
    const brief = { source: id, how, by: by?.slice(0, 128) };
    const unlessEmpty = (some: string[]): string[] | undefined => (some.length > 0 ? some : undefined);
    const full = { ...brief, added: unlessEmpty(added), changed: unlessEmpty(changed), removed: unlessEmpty(removed) };
    const fitting = [full, brief].find((record) => JSON.stringify(record).length <= room);
    room -= JSON.stringify(fitting ?? "").length;
    return fitting ?? [];
  });
}
