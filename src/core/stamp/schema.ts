import * as v from "valibot";
import { minute } from "../../util/duration.ts";
import type { SourceId } from "../model/source.ts";

// The stamp is stored data. docs/stamp-format.md describes it, and says how it may change.

export const stampVersion = 1;
export const largestStamp = 16 * 1024;
/** A token has room for nine digits. Only a forged one comes near. */
export const highestCount = 999_999_999;
const mostNamed = 64;
/** API servers behind one address may disagree about the time by this much. */
const clockSlack = minute;

const word = v.pipe(v.string(), v.maxLength(64));
const id = v.pipe(v.string(), v.regex(/^[A-Za-z]{1,63}\/[\w.*-]{1,253}$/));
const time = v.pipe(v.number(), v.integer(), v.minValue(0));
const count = v.pipe(time, v.maxValue(highestCount));
const named = v.pipe(v.array(id), v.maxLength(mostNamed));

const digests = v.object({ digest: word, twin: v.optional(word) });

const recorded = v.object({
  ...digests.entries,
  /** A hash of the names of the keys in use. Absent when all are. */
  use: v.optional(word),
  /** Four characters for each key that was there, to tell when one is lost. */
  keys: v.optional(v.string()),
  /** The label rules that it is a member of. */
  in: v.optional(v.array(word)),
  /** For a source that each pod reports on by itself: how recent the report behind the digest is. */
  order: v.optional(word),
});

/** The pods that run old config: those created up to `until`, and of that last second `only` these. */
const oldPods = v.object({
  until: time,
  only: v.optional(v.pipe(v.array(word), v.maxLength(100))),
  since: time,
  sources: named,
  suspected: v.optional(v.literal(true)),
});

/** A restart that Restamp began and that has not finished. */
const rollout = v.object({
  at: time,
  via: word,
  sources: named,
  /** It was serving when it was restarted, so a failure is the config's fault. */
  healthy: v.boolean(),
  /** For a way that takes a second step after the patch: that step has been made. */
  begun: v.optional(v.literal(true)),
  failed: v.optional(v.picklist(["deadline", "crash-loop"])),
});

/** A restart that was put off. Without `from` it is owed to the pods in `old`, found at first sight. */
const owed = v.object({
  since: time,
  /** A pod created since then may have read config that no stamp describes. */
  from: v.optional(time),
  sources: named,
  /** The token that was committed to Git, and has not reached the pod template yet. */
  sent: v.optional(v.object({ hash: word, count, at: time })),
});

const schema = v.object({
  v: v.literal(stampVersion),
  hash: word,
  count,
  at: time,
  /** The fingerprint of the pod template at that time. */
  template: word,
  rules: v.array(id),
  sources: v.record(id, v.union([recorded, v.picklist(["absent", "skipped"])])),
  groups: v.optional(v.record(id, digests)),
  old: v.optional(oldPods),
  rollout: v.optional(rollout),
  owed: v.optional(owed),
  /** The times of the latest restarts, oldest first. */
  restarts: v.optional(v.pipe(v.array(time), v.maxLength(10))),
});

export type Stamp = v.InferOutput<typeof schema>;
export type RecordedSources = Pick<Stamp, "rules" | "sources" | "groups">;
export type Entry = Stamp["sources"][string];
export type Recorded = v.InferOutput<typeof recorded>;
export type Digests = v.InferOutput<typeof digests>;
export type OldPods = v.InferOutput<typeof oldPods>;
export type Rollout = v.InferOutput<typeof rollout>;
export type Owed = v.InferOutput<typeof owed>;

export interface StampReading {
  /** Absent when there is none, or it is unreadable or dated in the future. */
  stamp?: Stamp;
  newerVersion?: number;
}

export function parseStamp(text: string | undefined, now: number): StampReading {
  const json = parseJson(text);
  const version = (json as { v?: unknown } | null | undefined)?.v;
  if (typeof version === "number" && version > stampVersion) return { newerVersion: version };
  if (json === undefined || text!.length >= largestStamp) return {};

  const { success, output } = v.safeParse(schema, json, { abortEarly: true });
  return success && timesIn(output).every((at) => at <= now + clockSlack) ? { stamp: output } : {};
}

/** In the schema's order, so that equal stamps are equal text. */
export function formatStamp(stamp: Stamp): string {
  return JSON.stringify(v.parse(schema, stamp));
}

/** Stands for the sources that a list had no room for. */
export const unnamedSources = "Source/*";

/** Keeps a list of ids short enough for a stamp. */
export function fitForStamp(ids: readonly SourceId[]): SourceId[] {
  let room = 560;
  const fitting = ids
    .filter((each) => each !== unnamedSources && (room -= each.length + 3) >= 0)
    .slice(0, mostNamed - 1);
  return fitting.length === ids.length ? fitting : [...fitting, unnamedSources];
}

function parseJson(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

function timesIn({ at, old, rollout, owed, restarts = [] }: Stamp): number[] {
  return [
    at,
    old?.until ?? 0,
    old?.since ?? 0,
    rollout?.at ?? 0,
    owed?.since ?? 0,
    owed?.from ?? 0,
    owed?.sent?.at ?? 0,
    ...restarts,
  ];
}
