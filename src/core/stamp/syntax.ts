import { shortHash } from "../../util/hash.ts";
import { formatOf, type Inspection } from "../model/inspection.ts";
import type { UsedDependency } from "../selection/dependencies.ts";
import { markLength } from "./entries.ts";
import type { Recorded } from "./schema.ts";

// The old value is gone by the time that a change is seen, so the stamp says which keys parsed.

/** The keys in use whose names say a format. */
export function structuredKeys({ source, keys }: UsedDependency): string[] {
  return source.keys.filter((key) => formatOf(key) && (keys?.includes(key) ?? true));
}

export function parseMarks(dependency: UsedDependency, inspection: Inspection | undefined): string | undefined {
  const keys = structuredKeys(dependency);
  if (keys.length === 0 || inspection?.type !== "inspected") return undefined;
  return keys
    .filter((key) => inspection.syntax.get(key)?.type === "valid")
    .map((key) => shortHash(key, markLength))
    .join("");
}

export function hasParsed({ parses }: Pick<Recorded, "parses">, key: string): boolean {
  return parses?.match(/.{4}/g)?.includes(shortHash(key, markLength)) ?? false;
}

/** An entry from an earlier release does not say. One without `keyMarks` has no room to. */
export function lacksParseMarks({ parses, keyMarks }: Recorded, dependency: UsedDependency): boolean {
  return parses === undefined && keyMarks !== undefined && structuredKeys(dependency).length > 0;
}
