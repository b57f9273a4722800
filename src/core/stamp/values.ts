import { hash } from "node:crypto";
import { shortHash } from "../../util/hash.ts";
import { commaList, compareText, unique } from "../../util/lists.ts";
import type { Key } from "../model/policy.ts";
import { isConfidential, type Source, sourceId } from "../model/source.ts";
import type { UsedDependency } from "../selection/dependencies.ts";
import { keyed, type Keying, secretDigest, under, type Value } from "./digest.ts";
import { witnessOf } from "./entries.ts";
import { isKeyName, type Recorded } from "./schema.ts";

// A digest for each key of a source. They tell which keys changed, and make up the version that a halt belongs to.

const hashLength = 12;
const digestLength = 8;
const mostValues = 256;
/** With more changed keys than this, the change counts as one to all the keys in use. */
export const mostChangedKeys = 20;

export function hashValues(values: Iterable<Value>): string {
  return Array.from(values, (value) => hash("sha256", value, "base64url").slice(0, hashLength)).join("");
}

/** Unkeyed, so for a Secret it must never leave memory. A key that is not there gives the empty string. */
export function valueHashOf({ keys, valueHashes, whole }: Source, key: string): string {
  if (valueHashes === undefined) return whole.fingerprint;
  const index = keys.indexOf(key);
  return index < 0 ? "" : valueHashes.slice(index * hashLength, (index + 1) * hashLength);
}

/** What a stamp keeps for the keys in use. */
export function valueDigests(dependency: UsedDependency, keying: Keying): string | undefined {
  return digestsOf(dependency, keying)
    ?.map(([key, digest]) => `${key}:${digest}`)
    .join(",");
}

/** The keys in use that differ from the stamp. `undefined` where it had no room, or its digests are under another UID. */
export function keyDifferences(
  { values, object }: Recorded,
  dependency: UsedDependency,
  keying: Keying,
): KeyDifferences | undefined {
  const present = digestsOf(dependency, keying);
  const isUnderOtherUid =
    object !== undefined && (!keying.key || keying.sealed) && object !== witnessOf(dependency.source).object;
  if (values === undefined || !present || isUnderOtherUid) return undefined;
  const then = new Map(commaList(values).map((pair) => pair.split(":", 2) as [string, string]));
  const now = new Map(present);
  const all = unique([...then.keys(), ...now.keys()]).filter((key) => then.get(key) !== now.get(key));
  // Anyone who can edit the workload can put any text in its stamp.
  if (all.length === 0 || !all.every(isKeyName)) return undefined;
  all.sort(compareText);
  return { all, added: all.filter((key) => !then.has(key)), removed: all.filter((key) => !now.has(key)) };
}

export interface KeyDifferences {
  all: string[];
  added: string[];
  removed: string[];
}

/**
 * The content of some keys of a source, in a form that may be stored. `keys` is sorted, and `undefined` stands for all.
 * Every copy with this kind, name and content has the same version, unless it is a Secret and there is no key.
 */
export function versionOf(source: Source, keys: readonly string[] | undefined, key: Key | undefined): string {
  const content = keys?.map((name) => `${name}:${valueHashOf(source, name)}`).join(",") ?? source.whole.fingerprint;
  const text = `${sourceId(source.kind, source.name)} ${content}`;
  return isConfidential(source.kind) ? keyed(key?.bytes ?? source.uid, text) : shortHash(text, 22);
}

function digestsOf({ source, keys }: UsedDependency, keying: Keying): [key: string, digest: string][] | undefined {
  const inUse =
    (keys ?? source.keys).length > mostValues ? undefined : source.keys.filter((key) => keys?.includes(key) ?? true);
  if (!inUse || source.valueHashes === undefined) return undefined;
  if (!isConfidential(source.kind)) return inUse.map((key) => [key, valueHashOf(source, key).slice(0, digestLength)]);
  return inUse.map((name) => [
    name,
    under(keying, (key) => secretDigest(source, `${name}:${valueHashOf(source, name)}`, key).slice(0, digestLength)),
  ]);
}
