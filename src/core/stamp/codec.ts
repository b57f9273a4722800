import * as v from "valibot";
import { minute } from "../../util/duration.ts";
import { namesOf, type SourceList, toSourceList } from "../model/change.ts";
import type { Policy } from "../model/policy.ts";
import type { SourceId } from "../model/source.ts";
import { strategyNamed, type StrategyTraits } from "../model/strategy.ts";
import {
  largestStamp,
  longestDetail,
  mostNamedSources,
  stampVersion,
  storedStamp,
  type StoredStamp,
} from "./schema.ts";
import {
  commitOf,
  type DeferredRestart,
  deferredRestartOf,
  none,
  type PendingRestart,
  type Rollout,
  type StalePods,
  type Stamp,
} from "./state.ts";

// The stored format's optional fields and sentinels are known to this file alone.

/** API servers behind one address may disagree about the time by this much. */
const clockSkew = minute;
/** In characters, for each of the stamp's three lists of sources. */
const roomForSources = 560;

export type DecodedStamp =
  | { type: "stamp"; stamp: Stamp }
  /** There is none, or it is unreadable or dated in the future. */
  | { type: "none" }
  | { type: "newer"; version: number };

export interface DecodeContext {
  now: number;
  policy: Pick<Policy, "strategies">;
}

export function decodeStamp(text: string | undefined, { now, policy }: DecodeContext): DecodedStamp {
  const json = parseJson(text);
  const version = (json as { v?: unknown } | null | undefined)?.v;
  if (typeof version === "number" && version > stampVersion) return { type: "newer", version };
  if (json === undefined || text!.length >= largestStamp) return none;

  const { success, output } = v.safeParse(storedStamp, json, { abortEarly: true });
  if (!success || timesIn(output).some((time) => time > now + clockSkew)) return none;
  const stored = withIds(output, fromStoredId);
  const { hash, count, at, template, rules, sources, groups, waived, by, of, old, rollout, owed } = stored;
  const { restarts = [], last, rolled } = stored;
  const stamp: Stamp = {
    recorded: { rules, sources, groups, waived, by, of },
    hash,
    recordedAt: at,
    template,
    count,
    pending: decodePending(owed),
    rollout: decodeRollout(rollout, policy.strategies),
    stalePods: decodeStalePods(old),
    restarts,
    last,
    rolled,
  };
  return { type: "stamp", stamp };
}

export function stampIn(decoded: DecodedStamp): Stamp | undefined {
  return decoded.type === "stamp" ? decoded.stamp : undefined;
}

/** The schema puts the fields in order, so equal stamps are equal text. */
export function encodeStamp(stamp: Stamp): string {
  const { recorded, hash, recordedAt, template, count, restarts } = stamp;
  const fields: StoredStamp = {
    v: stampVersion,
    hash,
    count,
    at: recordedAt,
    template,
    old: encodeStalePods(stamp.stalePods),
    rollout: encodeRollout(stamp.rollout),
    owed: encodePending(stamp),
    restarts: restarts.length > 0 ? restarts : undefined,
    last: stamp.last,
    rolled: stamp.rolled || undefined,
    ...recorded,
  };
  const stored = withIds(fields, toStoredId);
  const text = JSON.stringify(v.parse(storedStamp, stored));
  return text.length < largestStamp ? text : JSON.stringify(v.parse(storedStamp, withoutDetails(stored)));
}

/** These have no room set aside for them, and a stamp works without them. */
function withoutDetails({ rollout, old, ...rest }: StoredStamp): StoredStamp {
  return {
    ...rest,
    last: undefined,
    rollout: rollout && { ...rollout, keys: undefined, detail: undefined },
    old: old && { ...old, cache: undefined },
  };
}

/** The first release discards a stamp with another shape of id, so a namespace is joined with `_`, which no name has. */
function toStoredId(id: SourceId): string {
  return id.replace(/^(\w+\/[^/]+)\//, "$1_");
}

function fromStoredId(id: string): SourceId {
  return id.replace("_", "/");
}

function withIds(stored: StoredStamp, convert: (id: string) => string): StoredStamp {
  const { sources, waived, old, rollout, owed } = stored;
  if (!waived && !old && !rollout && !owed && Object.keys(sources).every((id) => convert(id) === id)) return stored;
  const keyed = <T>(map: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(map).map(([id, value]) => [convert(id), value]));
  return {
    ...stored,
    sources: keyed(sources),
    waived: waived && keyed(waived),
    old: old && { ...old, sources: old.sources.map(convert) },
    rollout: rollout && {
      ...rollout,
      sources: rollout.sources.map(convert),
      keys: rollout.keys && keyed(rollout.keys),
    },
    owed: owed && { ...owed, sources: owed.sources.map(convert) },
  };
}

function decodePending(owed: StoredStamp["owed"]): PendingRestart {
  if (!owed) return none;
  const { since, from, sent, to } = owed;
  const sources = toSourceList(owed.sources);
  const restart: DeferredRestart =
    from === undefined
      ? { type: "first-sight", since, sources, to }
      : { type: "changed", since, sources, to, changedAt: from === 0 ? undefined : from };
  return sent ? { type: "committed", restart, commit: sent } : restart;
}

function encodePending(stamp: Stamp): StoredStamp["owed"] {
  const restart = deferredRestartOf(stamp);
  if (!restart) return undefined;
  const from = restart.type === "changed" ? (restart.changedAt ?? 0) : undefined;
  return { since: restart.since, from, sources: encodeSources(restart.sources), sent: commitOf(stamp), to: restart.to };
}

function decodeRollout(stored: StoredStamp["rollout"], strategies: readonly StrategyTraits[]): Rollout {
  if (!stored) return none;
  const { at, via, sources, healthy, keys, soak, byPods, supersedes, begun, failed, detail, soaking, watching } =
    stored;
  const strategy = strategyNamed(strategies, via);
  const origin = {
    at,
    strategy,
    sources: toSourceList(sources),
    wasHealthy: healthy,
    keys,
    soak,
    byPods,
    supersedes,
    good: stored.good,
    fixes: stored.fixes,
  };
  if (origin.strategy.twoStep && !begun) return { type: "requested", ...origin };
  if (failed) return { type: "failed", failure: failed, detail, ...origin };
  if (watching !== undefined) return { type: "watching", since: watching, ...origin };
  return soaking === undefined
    ? { type: "progressing", undelivered: stored.undelivered, ...origin }
    : { type: "soaking", since: soaking, ...origin };
}

function encodeRollout(rollout: Rollout): StoredStamp["rollout"] {
  if (rollout.type === "none") return undefined;
  const { at, strategy, sources, wasHealthy, keys, soak, byPods, supersedes } = rollout;
  return {
    at,
    via: strategy.name,
    sources: encodeSources(sources),
    healthy: wasHealthy,
    begun: strategy.twoStep && rollout.type !== "requested" ? true : undefined,
    failed: rollout.type === "failed" ? rollout.failure : undefined,
    detail: rollout.type === "failed" ? rollout.detail?.slice(0, longestDetail) : undefined,
    keys,
    soak,
    byPods: byPods || undefined,
    supersedes: supersedes || undefined,
    undelivered: rollout.type === "progressing" ? rollout.undelivered?.slice(0, longestDetail) : undefined,
    good: rollout.good,
    fixes: rollout.fixes,
    soaking: rollout.type === "soaking" ? rollout.since : undefined,
    watching: rollout.type === "watching" ? rollout.since : undefined,
  };
}

function decodeStalePods(old: StoredStamp["old"]): StalePods {
  if (!old) return none;
  const { until, only, since, sources, suspected, hash, cache } = old;
  const type = suspected ? "suspected" : "known";
  return { type, createdUntil: until, lastSecond: only, since, sources: toSourceList(sources), hash, cache };
}

function encodeStalePods(stale: StalePods): StoredStamp["old"] {
  if (stale.type === "none") return undefined;
  const { type, createdUntil, lastSecond, since, sources, hash, cache } = stale;
  const suspected = type === "suspected" ? true : undefined;
  return { until: createdUntil, only: lastSecond, since, sources: encodeSources(sources), suspected, hash, cache };
}

function encodeSources({ ids, more }: SourceList): SourceId[] {
  let room = roomForSources;
  const fitting = ids.filter((id) => (room -= id.length + 3) >= 0).slice(0, mostNamedSources - 1);
  return namesOf({ ids: fitting, more: more || fitting.length < ids.length });
}

function parseJson(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

function timesIn({ at, last, old, rollout, owed, restarts = [] }: StoredStamp): number[] {
  const optional = [
    old?.until,
    old?.since,
    rollout?.at,
    rollout?.soaking,
    rollout?.watching,
    last?.at,
    owed?.since,
    owed?.from,
    owed?.sent?.at,
  ];
  return [at, ...optional.map((time) => time ?? 0), ...restarts];
}
