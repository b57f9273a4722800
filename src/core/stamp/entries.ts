import { shortHash } from "../../util/hash.ts";
import { keySetId } from "../model/source.ts";
import { isUsed, type Dependency, type UsedDependency } from "../selection/dependencies.ts";
import type { Rule } from "../selection/rules.ts";
import { digestOf } from "./digest.ts";
import type { Entry, Recorded } from "./schema.ts";

const markLength = 4;
const mostMarks = 256;

/** Name and label rules are listed in the stamp, because a source can join them. */
export function isListed({ type }: Rule): boolean {
  return type === "name" || type === "label";
}

/** How an entry's `in` names a label rule. */
export function membership({ id }: Rule): string {
  return id.slice(id.indexOf("/") + 1);
}

/** What a stamp should say of a dependency, but for the parts that never cause a write, such as `twin` and `keys`. */
export function entryFor(dependency: Dependency, previous: Entry | undefined): Entry | undefined {
  if (isUsed(dependency)) {
    const { source, keys, rules } = dependency;
    const order = source.reported?.order;
    // If the pod that reported a rotation is deleted, the older reports of the other pods are not a change.
    if (order && isRecorded(previous) && order < (previous.order ?? "")) return previous;
    const memberships = rules.filter(({ type }) => type === "label").map(membership);
    return {
      digest: digestOf(source, keys),
      use: keys && shortHash(keySetId(keys)),
      in: memberships.length > 0 ? memberships : undefined,
      order,
    };
  }
  if (dependency.status === "absent") return "absent";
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
export function mayHaveLostKey({ keys }: Recorded, dependency: UsedDependency): boolean {
  const present = new Set(marksOf(dependency));
  return keys === undefined || (keys.match(/.{4}/g) ?? []).some((mark) => !present.has(mark));
}

function marksOf({ source, keys }: UsedDependency): string[] {
  const inUse = keys && new Set(keys);
  return source.keys.filter((key) => inUse?.has(key) ?? true).map((key) => shortHash(key, markLength));
}
