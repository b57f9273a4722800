import { shortHash } from "../../util/hash.ts";
import type { Key, SelectionPolicy } from "../model/policy.ts";
import { isConfidential, keySetId, type Source } from "../model/source.ts";
import { type Dependency, isOnlyReferenced, isUsed, type UsedDependency } from "../selection/dependencies.ts";
import { isListed, type Rule } from "../selection/rules.ts";
import { digestOf, groupDigest, keyed, type Keying, secretDigest, under } from "./digest.ts";
import type { Digests, Entry, Recorded } from "./schema.ts";

export const markLength = 4;
const mostMarks = 256;

/** How an entry's `in` names a label rule. */
export function membership({ id }: Rule): string {
  return id.slice(id.indexOf("/") + 1);
}

/** What a stamp should say of a dependency, but for the parts that never cause a write, such as `values`. */
export function entryFor(dependency: Dependency, previous: Entry | undefined, keying: Keying): Entry | undefined {
  if (isUsed(dependency)) {
    const { source, keys, rules } = dependency;
    const order = source.reported?.order;
    // If the pod that reported a rotation is deleted, the older reports of the other pods are not a change.
    if (order && isRecorded(previous) && order < (previous.order ?? "")) return previous;
    const memberships = rules.filter(({ type }) => type === "label").map(membership);
    return {
      digest: digestOf(source, keys, keying),
      keysInUse: keys && shortHash(keySetId(keys)),
      memberOf: memberships.length > 0 ? memberships : undefined,
      order,
    };
  }
  if (dependency.status === "absent") return "absent";
  if (dependency.status === "unshared") return undefined;
  // Another install may see a source that is hidden from this one.
  if (dependency.status === "hidden" && previous) return previous;
  // Without this note, a source that stops being ignored would seem to have joined the rule.
  return dependency.rules.some(isListed) ? "skipped" : undefined;
}

export function isRecorded(entry: Entry | undefined): entry is Recorded {
  return typeof entry === "object";
}

export function keyMarks(dependency: UsedDependency): string | undefined {
  const marks = marksOf(dependency);
  return marks.length > mostMarks ? undefined : marks.join("");
}

/** When the stamp had no room for the keys, one may have been lost. */
export function mayHaveLostKey({ keyMarks }: Recorded, dependency: UsedDependency): boolean {
  const present = new Set(marksOf(dependency));
  return keyMarks === undefined || (keyMarks.match(/.{4}/g) ?? []).some((mark) => !present.has(mark));
}

function marksOf({ source, keys }: UsedDependency): string[] {
  const inUse = keys && new Set(keys);
  return source.keys.filter((key) => inUse?.has(key) ?? true).map((key) => shortHash(key, markLength));
}

/** What a stamp keeps of the annotations that count as content. Only a pod that asks the API server can read those. */
export function annotationsDigest(
  members: Dependency[],
  { contentAnnotations = [] }: SelectionPolicy,
  keying: Keying,
): string | undefined {
  const readers = members.filter(isUsed).filter((member) => !isOnlyReferenced(member));
  if (readers.length === 0 || contentAnnotations.length === 0) return undefined;
  const annotated = readers.filter(({ source }) => source.annotationsHash);
  const hashOf = ({ source }: UsedDependency, key: Key | undefined): string =>
    isConfidential(source.kind) ? secretDigest(source, source.annotationsHash!, key) : source.annotationsHash!;
  const digest = (key: Key | undefined): string =>
    groupDigest(annotated.map((each) => [each.id, hashOf(each, key)])).slice(0, 8);
  return shortHash(contentAnnotations.join(), markLength) + (annotated.length > 0 ? under(keying, digest) : "");
}

/** `unknown` where the stamp was written with another list of annotations, and the source has one of today's. */
export function compareAnnotations(then: string | undefined, now: string | undefined): "same" | "changed" | "unknown" {
  if (now === undefined || then === now) return "same";
  if (then?.startsWith(now.slice(0, markLength))) return "changed";
  return now.length > markLength ? "unknown" : "same";
}

/** What shows, under any key or none, that a Secret is as it was recorded. */
export function witnessOf({ uid, resourceVersion, reported }: Source): Pick<Digests, "object" | "version"> {
  return { object: keyed(uid, "@").slice(0, 8), version: reported?.order ?? resourceVersion };
}
