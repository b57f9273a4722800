import * as v from "valibot";

// The stamp as it is stored. docs/stamp-format.md describes each field, and says how the format may change.

export const stampVersion = 1;
export const largestStamp = 16 * 1024;
/** A token has room for nine digits. Only a forged one comes near. */
export const highestCount = 999_999_999;
export const mostNamedSources = 64;
export const mostNamedPods = 100;
export const longestDetail = 200;

const word = v.pipe(v.string(), v.maxLength(64));
const id = v.pipe(v.string(), v.regex(/^[A-Za-z]{1,63}\/[\w.*-]{1,253}$/));
const keyName = v.pipe(v.string(), v.check(isKeyName));
const time = v.pipe(v.number(), v.integer(), v.minValue(0));
const count = v.pipe(time, v.maxValue(highestCount));
const named = v.pipe(v.array(id), v.maxLength(mostNamedSources));

/** `twin` is the stable digest: the one that stays the same when a Secret is recreated. */
const digests = v.object({
  digest: word,
  twin: v.optional(word),
  /** Four characters for which annotations count as content, and then a digest of those that are there. */
  annotations: v.optional(word),
});

const recorded = v.object({
  ...digests.entries,
  /** A hash of the names of the keys in use. Absent when all are. */
  use: v.optional(word),
  /** Four characters for each key that was there, to tell when one is lost. */
  keys: v.optional(v.string()),
  /** `key:digest` for each key in use, to tell which ones changed. */
  values: v.optional(v.string()),
  immutable: v.optional(v.literal(true)),
  /** When this content was written, in seconds. Other content that claims an earlier time has a false one. */
  at: v.optional(time),
  /** A pattern picks it, and the pod template has referred to it. */
  mounted: v.optional(v.literal(true)),
  /** The label rules that it is a member of. */
  in: v.optional(v.array(word)),
  /** For a source that each pod reports on by itself: how recent the report behind the digest is. */
  order: v.optional(word),
});

const old = v.object({
  until: time,
  only: v.optional(v.pipe(v.array(word), v.maxLength(mostNamedPods))),
  since: time,
  sources: named,
  suspected: v.optional(v.literal(true)),
  hash: v.optional(word),
  cache: v.optional(v.object({ nodes: v.array(word), inherited: v.optional(word) })),
});

const rollout = v.object({
  at: time,
  via: word,
  sources: named,
  healthy: v.boolean(),
  begun: v.optional(v.literal(true)),
  failed: v.optional(v.picklist(["deadline", "crash-loop"])),
  detail: v.optional(v.pipe(v.string(), v.maxLength(longestDetail))),
  keys: v.optional(v.record(id, v.array(keyName))),
  soak: v.optional(time),
  byPods: v.optional(v.literal(true)),
  supersedes: v.optional(v.literal(true)),
  soaking: v.optional(time),
  watching: v.optional(time),
  undelivered: v.optional(v.pipe(v.string(), v.maxLength(longestDetail))),
  good: v.optional(word),
  fixes: v.optional(count),
});

const owed = v.object({
  since: time,
  from: v.optional(time),
  sources: named,
  sent: v.optional(v.object({ hash: word, count, at: time })),
  to: v.optional(word),
});

const keyNames = v.optional(v.array(keyName));

export const changeRecord = v.object({
  source: v.pipe(v.string(), v.maxLength(320)),
  how: word,
  added: keyNames,
  changed: keyNames,
  removed: keyNames,
  by: v.optional(v.pipe(v.string(), v.maxLength(128))),
});

const last = v.object({
  at: time,
  via: word,
  changes: v.array(changeRecord),
  ended: v.optional(word),
  detail: v.optional(v.pipe(v.string(), v.maxLength(longestDetail))),
});

export const storedStamp = v.object({
  v: v.literal(stampVersion),
  hash: word,
  count,
  at: time,
  template: word,
  rules: v.array(id),
  sources: v.record(id, v.union([recorded, v.picklist(["absent", "skipped"])])),
  groups: v.optional(v.record(id, digests)),
  waived: v.optional(v.record(id, word)),
  by: v.optional(word),
  of: v.optional(word),
  rolled: v.optional(v.literal(true)),
  old: v.optional(old),
  rollout: v.optional(rollout),
  owed: v.optional(owed),
  restarts: v.optional(v.pipe(v.array(time), v.maxLength(10))),
  last: v.optional(last),
});

export function isKeyName(text: string): boolean {
  return /^[\w.-]{1,253}$/.test(text);
}

export type StoredStamp = v.InferOutput<typeof storedStamp>;
export type RecordedSources = Pick<StoredStamp, "rules" | "sources" | "groups" | "waived" | "by" | "of">;
export type ChangeRecord = v.InferOutput<typeof changeRecord>;
/** The latest restart, from which its entry in the history can be written again. */
export type LastRestart = v.InferOutput<typeof last>;
export type Entry = StoredStamp["sources"][string];
export type Recorded = v.InferOutput<typeof recorded>;
export type Digests = v.InferOutput<typeof digests>;
