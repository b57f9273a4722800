export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** `Math.max(...numbers)` overflows the stack on a long list. */
export function highest(numbers: readonly number[], fallback: number): number {
  return numbers.length === 0 ? fallback : numbers.reduce((a, b) => Math.max(a, b));
}

export function lowest(numbers: readonly number[], fallback: number): number {
  return numbers.length === 0 ? fallback : numbers.reduce((a, b) => Math.min(a, b));
}

/** By code unit, so that the order is the same in every locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function commaList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

/**
 * A list of names as people type one: with commas, spaces, semicolons or a name to a line, in quotes, or as a YAML or
 * JSON list. No name holds any of those characters. Inside a pattern's brackets they are left alone. Tenants write this
 * text, so no expression here may backtrack.
 */
export function typedList(text: string): string[] {
  const inner = /^\[(.*)\]$/s.exec(text.trim())?.[1]?.trim() ?? "";
  const isQuoted = /^["'].*["']$/s.test(inner.replace(/,$/, "").trim());
  const isList = isQuoted || (inner.includes(",") && !/[[\]]/.test(inner));
  return commaList(isList ? inner : text).flatMap((item) =>
    item.match(/[[(][^\])]*/g)?.some((bracketed) => /[\s;"']/.test(bracketed))
      ? item
      : item.split(/[\s;"'“”‘’]+/).filter((word) => word !== "" && (word !== "-" || item === "-")),
  );
}

/** The map's value for the key, which is made and stored if there is none. */
export function entryOf<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  return map.get(key) ?? map.set(key, make()).get(key)!;
}

export function mapValues<T, R>(map: Record<string, T>, convert: (value: T, key: string) => R): Record<string, R> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, convert(value, key)]));
}
