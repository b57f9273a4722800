import { shortHash } from "../../util/hash.ts";
import type { Source } from "../model/source.ts";
import type { UsedDependency } from "../selection/dependencies.ts";
import { markLength } from "./entries.ts";
import type { Recorded } from "./schema.ts";
import { hashValues, type KeyDifferences, valueHashOf } from "./values.ts";

// A provider that has no value yet, or a manifest with placeholders, leaves keys of a Secret empty.

const emptyHash = hashValues([""]);

/** `undefined` stands for all keys. */
export function emptyKeysOf(source: Source, inUse: readonly string[] | undefined): string[] {
  if (source.kind !== "Secret" || !source.valueHashes?.includes(emptyHash)) return [];
  return (inUse ?? source.keys).filter((key) => valueHashOf(source, key) === emptyHash);
}

/** What a stamp keeps of them. It needs no key, so it also speaks for a Secret that was created again. */
export function emptyMarks({ source, keys }: UsedDependency): string | undefined {
  return emptyKeysOf(source, keys).map(markOf).join("") || undefined;
}

/** The keys in use that were filled when the stamp was made, and are empty now. */
export function emptiedKeys(then: Recorded, { source, keys }: UsedDependency, differences?: KeyDifferences): string[] {
  const wasFilled = (key: string): boolean =>
    differences
      ? differences.all.includes(key) && !differences.added.includes(key)
      : (then.keyMarks?.includes(markOf(key)) ?? true) && !then.emptyMarks?.includes(markOf(key));
  return emptyKeysOf(source, keys).filter(wasFilled);
}

function markOf(key: string): string {
  return shortHash(key, markLength);
}
