import * as v from "valibot";
import { checkResults, mostChecks } from "../model/check.ts";

// The stamp as it is stored. docs/stamp-format.md describes each field.

export const stampVersion = 2;

/** A stamp is written to stay under this. One that was migrated with a restart pending may be larger. */
export const largestStamp = 16 * 1024;
export const largestReadableStamp = 4 * largestStamp;

/** A token has room for nine digits. Only a forged one comes near. */
export const highestCount = 999_999_999;
export const mostNamedSources = 64;
export const mostNamedPods = 100;
export const longestDetail = 200;

const word = v.pipe(v.string(), v.maxLength(64));
const id = v.pipe(v.string(), v.regex(/^[A-Za-z]{1,63}\/([a-z0-9-]{1,63}\/)?[\w.*-]{1,253}$/));
const keyName = v.pipe(v.string(), v.check(isKeyName));
const time = v.pipe(v.number(), v.integer(), v.minValue(0));
const count = v.pipe(time, v.maxValue(highestCount));
const flag = v.optional(v.boolean());
const detail = v.optional(v.pipe(v.string(), v.maxLength(longestDetail)));
const sourceList = v.object({ ids: v.pipe(v.array(id), v.maxLength(mostNamedSources)), more: flag });

const digests = v.object({
  digest: word,
  /** The id of the key that a Secret's digests are under. Without one they are under the Secret's UID. */
  key: v.optional(word),
  /** The digests were made under the UID, and were put under the key afterwards. */
  sealed: flag,
  /** A further digest under Restamp's key, by which one that was made under the UID recognises a recreated Secret. */
  stableDigest: v.optional(word),
  /** Four characters that stand for the list in `--content-annotations`, and then a digest of those annotations. */
  annotations: v.optional(word),
  /** A hash that tells whether this is still the same Secret, or a group still has the same members and keys. */
  object: v.optional(word),
  /** The resourceVersion of a Secret, or a hash of those in a group. It shows with no key that nothing was written. */
  version: v.optional(word),
  /** When the first of the certificates among the keys in use expires. */
  expiresAt: v.optional(time),
});

const recorded = v.object({
  ...digests.entries,
  /** A hash of the names of the keys in use. Absent when all are. */
  keysInUse: v.optional(word),
  /** Four characters for each key that was there, to tell when one is lost. */
  keyMarks: v.optional(v.string()),
  /** The same for the keys that are named as JSON, YAML or TOML, and parsed as that. */
  parses: v.optional(v.string()),
  /** The same for each key of a Secret that was empty. */
  emptyMarks: v.optional(v.string()),
  /** `key:digest` for each key in use, to tell which ones changed. */
  values: v.optional(v.string()),
  immutable: flag,
  /** When this content was written. Other content that claims an earlier time has a false one. */
  writtenAt: v.optional(time),
  /** A pattern picks it, and the pod template has referred to it. */
  mounted: flag,
  /** The label rules that it is a member of. */
  memberOf: v.optional(v.array(word)),
  /** For a source that each pod reports on by itself: how recent the report behind the digest is. */
  order: v.optional(word),
});

const stalePods = v.object({
  type: v.picklist(["known", "suspected"]),
  createdUntil: time,
  lastSecond: v.optional(v.pipe(v.array(word), v.maxLength(mostNamedPods))),
  since: time,
  sources: sourceList,
  hash: v.optional(word),
  expiresAt: v.optional(time),
  cache: v.optional(
    v.object({ nodes: v.array(word), inherited: v.optional(word), scaled: v.optional(time), isDoubtful: flag }),
  ),
});

const checkState = v.object({
  name: word,
  before: v.optional(v.picklist(checkResults)),
  result: v.optional(v.picklist(checkResults)),
  at: v.optional(time),
  failed: v.optional(count),
  text: v.optional(v.pipe(v.string(), v.maxLength(600))),
});

const origin = {
  at: time,
  strategy: word,
  sources: sourceList,
  keys: v.optional(v.record(id, v.array(keyName))),
  changedSince: v.optional(time),
  wasHealthy: v.boolean(),
  wasCrashing: flag,
  exitsAtStart: v.optional(count),
  crashedAfter: v.optional(time),
  soak: v.optional(time),
  byPods: flag,
  exempt: flag,
  supersedes: flag,
  restores: flag,
  isRollback: flag,
  fixes: v.optional(count),
  checks: v.optional(v.pipe(v.array(checkState), v.maxLength(mostChecks))),
};

const rollout = v.variant("type", [
  v.object({ type: v.literal("requested"), ...origin }),
  v.object({ type: v.literal("progressing"), ...origin, undelivered: detail }),
  v.object({ type: v.picklist(["soaking", "watching"]), ...origin, since: time }),
  v.object({ type: v.literal("failed"), ...origin, failure: v.picklist(["deadline", "crash-loop", "check"]), detail }),
]);

const deferred = v.object({
  type: v.picklist(["first-sight", "changed"]),
  since: time,
  sources: sourceList,
  changedAt: v.optional(time),
  to: v.optional(word),
});

const committed = v.object({
  type: v.literal("committed"),
  restart: deferred,
  commit: v.object({ hash: word, count, at: time }),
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

const last = v.object({ at: time, via: word, changes: v.array(changeRecord), ended: v.optional(word), detail });

const recordedSources = v.object({
  rules: v.array(id),
  sources: v.record(id, v.union([recorded, v.picklist(["absent", "skipped"])])),
  groups: v.optional(v.record(id, digests)),
  waived: v.optional(v.record(id, digests)),
  /** A hash of the selection flags that it was written with. */
  flags: v.optional(word),
  /** Two installs with different flags have both written it. */
  contested: flag,
  /** For a Job or CronJob: a hash of the namespace that it was in. */
  home: v.optional(word),
  /** The state namespace of the install that wrote it. A pass from a shell that found no install names none. */
  install: v.optional(word),
});

export const storedStamp = v.object({
  v: v.literal(stampVersion),
  hash: word,
  count,
  recordedAt: time,
  template: word,
  ...recordedSources.entries,
  admissionRolled: flag,
  provenEndpoint: v.optional(word),
  stalePods: v.optional(stalePods),
  rollout: v.optional(rollout),
  pending: v.optional(v.variant("type", [deferred, committed])),
  restarts: v.optional(v.pipe(v.array(time), v.maxLength(10))),
  last: v.optional(last),
  rolledBackAt: v.optional(time),
  good: v.optional(v.object({ hash: word, until: time })),
});

export function isKeyName(text: string): boolean {
  return /^[\w.-]{1,253}$/.test(text);
}

export type StoredStamp = v.InferOutput<typeof storedStamp>;
export type RecordedSources = v.InferOutput<typeof recordedSources>;
export type ChangeRecord = v.InferOutput<typeof changeRecord>;
/** The latest restart, from which its entry in the history can be written again. */
export type LastRestart = v.InferOutput<typeof last>;
export type Entry = StoredStamp["sources"][string];
export type Recorded = v.InferOutput<typeof recorded>;
export type Digests = v.InferOutput<typeof digests>;
