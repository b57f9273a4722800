import { compareText, groupBy, unique } from "../../util/lists.ts";
import { joinSources, keysOverlap, namesOf, sourcesOf, type Change } from "../model/change.ts";
import { own } from "../model/objects.ts";
import { defaultSoak, provesRollouts } from "../model/policy.ts";
import type { StrategyTraits } from "../model/strategy.ts";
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
