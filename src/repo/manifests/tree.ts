import { isFields, valueAt } from "../../core/model/objects.ts";

/** Keys and indexes from the top of a document down to one value. */
export type Path = readonly (string | number)[];

export type Fields = Record<string, unknown>;

/** The value at a path, or undefined. Manifests are not validated, so any step may be missing or of the wrong type. */
export function dig(value: unknown, ...path: Path): unknown {
  return valueAt(value, path.map(String));
}

export function textAt(value: unknown, ...path: Path): string | undefined {
  const found = dig(value, ...path);
  return typeof found === "string" && found !== "" ? found : undefined;
}

export function listAt(value: unknown, ...path: Path): unknown[] {
  const found = dig(value, ...path);
  return Array.isArray(found) ? found : [];
}

export function fieldsAt(value: unknown, ...path: Path): Fields {
  const found = dig(value, ...path);
  return isFields(found) ? found : {};
}

/** Every string and boolean at any depth, each with the key that it stands under. */
export function* stringsIn(value: unknown, key = ""): Generator<[key: string, text: string]> {
  if (typeof value === "string" || typeof value === "boolean") yield [key, String(value)];
  else if (Array.isArray(value)) for (const item of value) yield* stringsIn(item, key);
  else if (isFields(value)) for (const [name, item] of Object.entries(value)) yield* stringsIn(item, name);
}

/** A copy with one value set. Missing maps and lists on the path are created, and the rest is shared. */
export function withValue(within: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  const inner = withValue(dig(within, step), rest, value);
  return typeof step === "number" ? listAt(within).toSpliced(step, 1, inner) : { ...fieldsAt(within), [step]: inner };
}

/** A JSON merge patch (RFC 7386): maps merge, null deletes, and anything else replaces, lists included. */
export function mergePatch(value: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const merged = new Map(Object.entries(fieldsAt(value)));
  for (const [key, item] of Object.entries(patch)) {
    if (item === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), item));
  }
  return Object.fromEntries(merged);
}
