import { second } from "../../util/duration.ts";
import { type SourceList, toSourceList } from "../model/change.ts";
import type { SourceId } from "../model/source.ts";
import { type Digests, type Recorded, stampVersion, type StoredStamp } from "./schema.ts";
import type { Commit, Failure, RolloutOrigin, StalePodSet } from "./state.ts";

// Opens the stamps of format version 1. No other file knows that format.

interface Digests1 {
  digest: string;
  twin?: string;
  annotations?: string;
}

interface Recorded1 extends Digests1 {
  use?: string;
  keys?: string;
  values?: string;
  immutable?: true;
  /** In seconds. */
  at?: number;
  mounted?: true;
  in?: string[];
  order?: string;
}

interface Stamp1 extends Pick<StoredStamp, "hash" | "count" | "template" | "rules" | "restarts" | "last"> {
  at: number;
  sources: Record<string, Recorded1 | "absent" | "skipped">;
  groups?: Record<string, Digests1>;
  waived?: Record<string, string>;
  by?: string;
  of?: string;
  rolled?: true;
  old?: Pick<StalePodSet, "since" | "hash" | "cache"> & {
    until: number;
    only?: string[];
    sources: string[];
    suspected?: true;
  };
  rollout?: Pick<RolloutOrigin, "at" | "keys" | "soak" | "byPods" | "supersedes" | "fixes"> & {
    via: string;
    sources: string[];
    healthy: boolean;
    begun?: true;
    failed?: Failure["failure"];
    detail?: string;
    soaking?: number;
    watching?: number;
    undelivered?: string;
  };
  owed?: { since: number; from?: number; sources: string[]; sent?: Commit; to?: string };
}

const twoStepStrategies = ["start-job", "recreate", "instantiate", "lender"];

/** The same stamp in today's format, which the caller has yet to validate. `undefined` if it has another shape. */
export function fromVersion1(json: unknown): StoredStamp | undefined {
  try {
    return migrate(json as Stamp1);
  } catch {
    return undefined;
  }
}

function migrate({ at, sources, groups, waived, by, of, rolled, old, rollout, owed, ...same }: Stamp1): StoredStamp {
  return {
    ...same,
    v: stampVersion,
    recordedAt: at,
    sources: byId(sources, (entry) => (typeof entry === "string" ? entry : entryFrom(entry))),
    groups: groups && byId(groups, digestsFrom, (id) => id),
    waived: waived && byId(waived, (digest) => ({ digest })),
    flags: by === "both" ? undefined : by,
    contested: by === "both" || undefined,
    home: of,
    admissionRolled: rolled,
    stalePods: old && {
      ...old,
      type: old.suspected ? "suspected" : "known",
      createdUntil: old.until,
      lastSecond: old.only,
      sources: listFrom(old.sources),
    },
    rollout: rollout && rolloutFrom(rollout),
    pending: owed && pendingFrom(owed),
  };
}

function digestsFrom({ digest, twin, annotations }: Digests1): Digests {
  return { digest, stableDigest: twin, annotations };
}

function entryFrom(entry: Recorded1): Recorded {
  // Among a Secret's values, the name `@` stood for the object itself.
  const [, object, values] = /^(?:@:([^,]*),?)?(.*)$/s.exec(entry.values ?? "")!;
  return {
    ...entry,
    ...digestsFrom(entry),
    object,
    keysInUse: entry.use,
    keyMarks: entry.keys,
    values: entry.values === undefined ? undefined : values,
    writtenAt: entry.at && entry.at * second,
    memberOf: entry.in,
  };
}

function rolloutFrom(stored: NonNullable<Stamp1["rollout"]>): StoredStamp["rollout"] {
  const { via, sources, keys, healthy, begun, failed, soaking, watching } = stored;
  const origin = {
    ...stored,
    strategy: via,
    sources: listFrom(sources),
    keys: keys && byId(keys, (names) => names),
    wasHealthy: healthy,
  };
  if (twoStepStrategies.includes(via) && !begun) return { ...origin, type: "requested" };
  if (failed) return { ...origin, type: "failed", failure: failed };
  if (watching !== undefined) return { ...origin, type: "watching", since: watching };
  return soaking === undefined ? { ...origin, type: "progressing" } : { ...origin, type: "soaking", since: soaking };
}

function pendingFrom({ since, from, sources, sent, to }: NonNullable<Stamp1["owed"]>): StoredStamp["pending"] {
  // A time of zero stood for a change whose time is not known.
  const type = from === undefined ? "first-sight" : "changed";
  const restart = { type, since, sources: listFrom(sources), changedAt: from || undefined, to } as const;
  return sent ? { type: "committed", restart, commit: sent } : restart;
}

/** A shared source's namespace was joined to its name with `_`. */
function idFrom(stored: string): SourceId {
  return stored.replace("_", "/");
}

function listFrom(names: string[]): SourceList {
  return toSourceList(names.map(idFrom));
}

function byId<T, R>(map: Record<string, T>, convert: (value: T) => R, rename = idFrom): Record<string, R> {
  return Object.fromEntries(Object.entries(map).map(([id, value]) => [rename(id), convert(value)]));
}
