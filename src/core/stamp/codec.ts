import * as v from "valibot";
import { minute } from "../../util/duration.ts";
import type { SourceList } from "../model/change.ts";
import type { Policy } from "../model/policy.ts";
import { strategyNamed } from "../model/strategy.ts";
import {
  largestReadableStamp,
  largestStamp,
  mostNamedSources,
  stampVersion,
  storedStamp,
  type StoredStamp,
} from "./schema.ts";
import { commitOf, deferredRestartOf, none, rolloutOf, stalePodsOf, type Stamp } from "./state.ts";
import { fromVersion1 } from "./version-1.ts";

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
  const json = text && text.length < largestReadableStamp ? parseJson(text) : undefined;
  const version = (json as { v?: unknown } | null | undefined)?.v;
  if (typeof version !== "number") return none;
  if (version > stampVersion) return { type: "newer", version };
  const { success, output } = v.safeParse(storedStamp, version === 1 ? fromVersion1(json) : json, { abortEarly: true });
  if (!success) return none;

  const {
    hash,
    count,
    recordedAt,
    template,
    admissionRolled,
    last,
    good,
    rolledBackAt,
    restarts = [],
    rollout,
  } = output;
  const { rules, sources, groups, waived, flags, contested, home, install } = output;
  const stamp: Stamp = {
    recorded: { rules, sources, groups, waived, flags, contested, home, install },
    hash,
    count,
    recordedAt,
    template,
    admissionRolled,
    provenEndpoint: output.provenEndpoint,
    stalePods: output.stalePods ?? none,
    rollout: rollout ? { ...rollout, strategy: strategyNamed(policy.strategies, rollout.strategy) } : none,
    pending: output.pending ?? none,
    restarts,
    last,
    good,
    rolledBackAt,
  };
  return timesIn(stamp).some((time = 0) => time > now + clockSkew) ? none : { type: "stamp", stamp };
}

export function stampIn(decoded: DecodedStamp): Stamp | undefined {
  return decoded.type === "stamp" ? decoded.stamp : undefined;
}

/** The schema puts the fields in order, so equal stamps are equal text. */
export function encodeStamp(stamp: Stamp): string {
  const { recorded, pending, restarts, ...rest } = stamp;
  const [rollout, stalePods] = [rolloutOf(stamp), stalePodsOf(stamp)];
  const stored = {
    v: stampVersion,
    ...rest,
    ...recorded,
    stalePods: stalePods && withRoomForSources(stalePods),
    rollout: rollout && { ...withRoomForSources(rollout), strategy: rollout.strategy.name },
    pending:
      pending.type === "none"
        ? undefined
        : pending.type === "committed"
          ? { ...pending, restart: withRoomForSources(pending.restart) }
          : withRoomForSources(pending),
    restarts: restarts.length > 0 ? restarts : undefined,
  } satisfies StoredStamp;
  const text = stringify(stored);
  if (text.length < largestStamp) return text;

  // These details have no room set aside for them, and a stamp works without them.
  const checks = rollout?.checks?.map((check) => ({ ...check, text: check.text?.slice(0, 40) }));
  return stringify({
    ...stored,
    last: undefined,
    rollout: stored.rollout && { ...stored.rollout, keys: undefined, detail: undefined, checks },
    stalePods: stored.stalePods && { ...stored.stalePods, cache: undefined },
  });
}

function stringify(stored: object): string {
  return JSON.stringify(v.parse(storedStamp, stored));
}

function withRoomForSources<T extends { sources: SourceList }>(state: T): T {
  const { ids, more } = state.sources;
  let room = roomForSources;
  const fitting = ids.filter((id) => (room -= id.length + 3) >= 0).slice(0, mostNamedSources);
  return { ...state, sources: { ids: fitting, more: more || fitting.length < ids.length || undefined } };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function timesIn(stamp: Stamp): (number | undefined)[] {
  const [stale, rollout, pending] = [stalePodsOf(stamp), rolloutOf(stamp), deferredRestartOf(stamp)];
  return [
    ...[stamp.recordedAt, stamp.last?.at, stamp.good?.until, ...stamp.restarts],
    ...[stale?.createdUntil, stale?.since],
    ...[rollout?.at, rollout && "since" in rollout ? rollout.since : undefined],
    ...(rollout?.checks?.map(({ at }) => at) ?? []),
    ...[pending?.since, pending?.changedAt, commitOf(stamp)?.at],
  ];
}
