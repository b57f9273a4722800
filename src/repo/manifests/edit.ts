import { isDeepStrictEqual } from "node:util";
import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type Pair, type YAMLMap } from "yaml";
import { groupBy } from "../../util/lists.ts";
import { lineEndOf } from "./files.ts";
import { type Layout, layoutOf, type Slot, type Splice } from "./layout.ts";
import { documentIn, lineCounter, ManifestError } from "./syntax.ts";
import { dig, type Path, withValue } from "./tree.ts";

/** Sets one value, making the maps and lists on the way to it. An index just past a list's end appends. */
export interface Edit {
  /** Anywhere in the document to edit. */
  offset: number;
  path: Path;
  value: unknown;
}

/**
 * Edits YAML or JSON by splicing its text, so that every other byte stays. The result is parsed again and must mean
 * the original plus the edits, and nothing else; if not, or if an edit has no safe place, this throws a ManifestError.
 * Edits of one call must not make the same missing map or list.
 */
export function editText(text: string, file: string, edits: readonly Edit[]): string {
  const lineEnd = lineEndOf(text);
  // Parsing is most of the work, so only the documents that change are parsed. A `---` or `...` line ends a document.
  const markers = [0, ...[...text.matchAll(/^(?:---|\.\.\.)(?!\S)/gm)].map(({ index }) => index)];
  const byDocument = groupBy(edits, ({ offset }) => markers.findLastIndex((marker) => marker <= offset));
  const splices = [...byDocument].map(([index, same]): Splice => {
    const [start, end = text.length] = [markers[index]!, markers[index + 1]];
    const refuse = (offset: number, cause: string): never => {
      throw new ManifestError(file, lineCounter(text)(start + offset), cause);
    };
    return { start, end, text: editDocument(text.slice(start, end), lineEnd, same, refuse) };
  });
  return splice(text, splices);
}

type Refuse = (offset: number, cause: string) => never;

function editDocument(text: string, lineEnd: string, edits: Edit[], refuse: Refuse): string {
  const document = documentIn(text);
  if (!document?.root) return refuse(0, "there is no document to edit here");
  const { root, shared } = document;
  const layout = layoutOf(text, lineEnd);
  let expected = document.value;

  const splices = edits.flatMap(({ path, value }) => {
    if (isDeepStrictEqual(dig(document.value, ...path), value)) return [];
    expected = withValue(expected, path, value);
    return place({ shared, layout, refuse, value }, { node: root }, document.value, path);
  });
  const edited = splice(text, splices);
  if (splices[0] && !isDeepStrictEqual(documentIn(edited)?.value, expected)) {
    refuse(splices[0].start, "cannot be edited here without changing another value");
  }
  return edited;
}

interface EditContext {
  shared: Set<Node>;
  layout: Layout;
  value: unknown;
  refuse: Refuse;
}

/** Walks down as far as the file has the path, and writes the rest there. */
function place(context: EditContext, slot: Slot, current: unknown, path: Path): Splice[] {
  const { layout, value } = context;
  const { node } = slot;
  const [step, ...rest] = path;
  const shared = context.shared.has(node);
  const refuse = (cause: string): never => context.refuse(node.range?.[0] ?? 0, cause);
  const unshare = (): never =>
    refuse(`${path.join(".") || "the value"} is shared through a YAML anchor; write it out for this object`);

  if (step === undefined || current === null) {
    return shared ? unshare() : layout.replace(slot, withValue(undefined, path, value));
  }
  const inner = dig(current, step);
  const added = withValue(undefined, rest, value);

  if (typeof step === "number") {
    if (isAlias(node) || shared) return unshare();
    if (!isSeq(node)) return refuse("expected a list");
    const item = node.items[step];
    if (isNode(item)) return place(context, { node: item, parent: node }, inner, rest);
    return layout.add(slot, node, [added]);
  }

  if (typeof current !== "object" || Array.isArray(current)) return refuse(`expected a map to hold ${step}`);
  const own = isMap(node) && !shared ? pairOf(node, step) : undefined;
  if (own && isNode(own.value)) {
    return place(context, { node: own.value, parent: node as YAMLMap, key: own.key as Node }, inner, rest);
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
