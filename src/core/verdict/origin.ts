import { extend } from "../../util/extend.ts";
import { compareText, groupBy, unique } from "../../util/lists.ts";
import { type Change, joinSources, keysOverlap, namesOf, sourcesOf } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { defaultSoak, provesRollouts } from "../model/policy.ts";
import type { StrategyTraits } from "../model/strategy.ts";
import type { ChangeRecord } from "../stamp/schema.ts";
import type { RolloutOrigin } from "../stamp/state.ts";
import { mostChangedKeys } from "../stamp/values.ts";
import type { ActiveRollout } from "./decision.ts";
import { isHealthy } from "./health.ts";
import type { VerdictInput } from "./input.ts";

/** The characters that a stamp has for the names of changed keys. */
const roomForKeys = 1000;

/** What the stamp will say of a restart, so that any later pass can follow it and judge it. */
export function originOfRestart(
  changes: Change[],
  strategy: StrategyTraits,
  active: ActiveRollout | undefined,
  input: VerdictInput,
): RolloutOrigin {
  const { policy, pods, now } = input;
  const earlier = active?.phase === "watching" ? undefined : active?.state;
  // A restart that replaces an unfinished one is judged by how the workload was before either of them.
  const wasHealthy = earlier?.wasHealthy ?? isHealthy(pods ?? [], input);
  const wanted = provesRollouts(policy) ? (changes.some(({ source }) => source?.urgent) ? 0 : policy.soak) : undefined;
  // Success lifts the halt on what the workload failed with, so while that is unchanged a blink of Ready must not count.
  const isRetry = earlier?.type === "failed" && !correctsFailure(earlier, changes);
  const soak = !wasHealthy ? undefined : isRetry ? Math.max(wanted ?? 0, defaultSoak) : wanted;
  return {
    at: now,
    strategy,
    sources: joinSources(sourcesOf(changes), earlier?.sources),
    wasHealthy,
    keys: keysOf(changes, earlier),
    soak,
    byPods: soak !== undefined && pods !== undefined,
    supersedes: earlier !== undefined,
    good: earlier ? earlier.good : input.stamp?.hash.slice(0, 12),
    fixes: earlier?.type === "failed" ? (earlier.fixes ?? 0) + 1 : earlier?.fixes,
  };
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
    const full = extend(brief, {
      added: unlessEmpty(added),
      changed: unlessEmpty(changed),
      removed: unlessEmpty(removed),
    });
    const fitting = [full, brief].find((record) => JSON.stringify(record).length <= room);
    room -= JSON.stringify(fitting ?? "").length;
    return fitting ?? [];
  });
}
