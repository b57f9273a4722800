import { isDeepStrictEqual } from "node:util";
import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type Pair, type YAMLMap } from "yaml";
import { layoutOf, type Layout, type Slot, type Splice } from "./layout.ts";
import { lineCounter, ManifestError, parseDocuments, type Parsed } from "./syntax.ts";
import { dig, withValue, type Path } from "./tree.ts";

/** Sets one value, making the maps and lists on the way to it. An index just past a list's end appends. */
export interface Edit {
  /** Counted from 0, empty documents included. */
  document: number;
  path: Path;
  value: unknown;
}

/**
 * Edits YAML or JSON by splicing its text, so that every other byte stays. The result is parsed again and must mean
 * the original plus the edits, and nothing else; if not, or if an edit has no safe place, this throws a ManifestError.
 * Edits of one call must not make the same missing map or list.
 */
export function editText(text: string, file: string, edits: readonly Edit[]): string {
  const documents = parseDocuments(text, file);
  const layout = layoutOf(text);
  const expected = documents.map(({ value }) => value);
  const refuse = (node: Node | null | undefined, cause: string): never => {
    throw new ManifestError(file, lineCounter(text)(node?.range?.[0] ?? 0), cause);
  };

  const splices = edits.flatMap(({ document: index, path, value }) => {
    const document = documents[index];
    if (!document?.root) return refuse(undefined, `there is no document ${index + 1} to edit`);
    if (isDeepStrictEqual(dig(document.value, ...path), value)) return [];
    expected[index] = withValue(expected[index], path, value);
    return place({ document, layout, refuse, value }, { node: document.root }, document.value, path);
  });
  if (splices.length === 0) return text;

  const edited = splice(text, splices);
  if (!means(edited, expected)) {
    const line = lineCounter(text)(splices[0]?.start ?? 0);
    throw new ManifestError(file, line, "cannot be edited here without changing another value");
  }
  return edited;
}

interface Placing {
  document: Parsed;
  layout: Layout;
  value: unknown;
  refuse: (node: Node, cause: string) => never;
}

/** Walks down as far as the file has the path, and writes the rest there. */
function place(placing: Placing, slot: Slot, current: unknown, path: Path): Splice[] {
  const { document, layout, value, refuse } = placing;
  const { node } = slot;
  const [step, ...rest] = path;
  const shared = document.shared.has(node);
  const unshare = (): never =>
    refuse(node, `${path.join(".") || "the value"} is shared through a YAML anchor; write it out for this object`);

  if (step === undefined || current === null) {
    return shared ? unshare() : layout.replace(slot, withValue(undefined, path, value));
  }
  const inner = dig(current, step);
  const added = withValue(undefined, rest, value);

  if (typeof step === "number") {
    if (isAlias(node) || shared) return unshare();
    if (!isSeq(node)) return refuse(node, "expected a list");
    const item = node.items[step];
    if (isNode(item)) return place(placing, { node: item, parent: node }, inner, rest);
    return layout.add(slot, node, [added]);
  }

  if (typeof current !== "object" || Array.isArray(current)) return refuse(node, `expected a map to hold ${step}`);
  const own = isMap(node) && !shared ? pairOf(node, step) : undefined;
  if (own && isNode(own.value)) {
    return place(placing, { node: own.value, parent: node as YAMLMap, key: own.key as Node }, inner, rest);
  }
  // A merge is shallow. Overriding an inherited map would take a copy of it, which later edits to the anchor would miss.
  if (rest.length > 0 && inner != null) return unshare();
  return isMap(node) && !shared ? layout.add(slot, node, { [step]: added }) : layout.merge(slot, { [step]: added });
}

function pairOf(map: YAMLMap, key: string): Pair | undefined {
  return map.items.findLast((pair) => isScalar(pair.key) && pair.key.value === key);
}

function splice(text: string, splices: Splice[]): string {
  let done = 0;
  const pieces = splices
    .toSorted((a, b) => a.start - b.start)
    .map(({ start, end = start, text: inserted }) => {
      const piece = text.slice(done, start) + inserted;
      done = end;
      return piece;
    });
  return pieces.join("") + text.slice(done);
}

function means(text: string, expected: unknown[]): boolean {
  try {
    return isDeepStrictEqual(
      parseDocuments(text, "").map(({ value }) => value),
      expected,
    );
  } catch (error) {
    if (error instanceof ManifestError) return false;
    throw error;
  }
}
