import { isCollection, isMap, isNode, isPair, isScalar, type Node, type YAMLMap, type YAMLSeq } from "yaml";
import { toYaml } from "./syntax.ts";

/** Text that replaces `start` to `end`, or goes in at `start`. */
export interface Splice {
  start: number;
  end?: number;
  text: string;
}

type Collection = YAMLMap | YAMLSeq;

/** A node and what holds it. */
export interface Slot {
  node: Node;
  parent?: Collection;
  key?: Node;
}

/** The three changes that edits are made of, each written in the style of the text around it. */
export interface Layout {
  replace(slot: Slot, value: unknown): Splice[];
  /** Adds the entries of a map to a map, or the items of a list to a list. */
  add(slot: Slot, collection: Collection, entries: object): Splice[];
  /** Turns an alias, or a map that aliases use, into a map of its own that merges the shared one. */
  merge(slot: Slot, entries: object): Splice[];
}

export function layoutOf(text: string, lineEnd: string): Layout {
  const isBreak = (at: number): boolean => text[at] === "\n" || text[at] === "\r";
  const startOfLine = (at: number): number => {
    while (at > 0 && !isBreak(at - 1)) at--;
    return at;
  };
  const endOfLine = (at: number): number => {
    while (at < text.length && !isBreak(at)) at++;
    return at;
  };
  const skipSpacesBack = (at: number): number => {
    while (text[at - 1] === " " || text[at - 1] === "\t") at--;
    return at;
  };
  const column = (node: Node): number => startOf(node) - startOfLine(startOf(node));
  const margin = (at: number): string => /^[ \t]*/.exec(text.slice(startOfLine(at), at))?.[0] ?? "";

  /** How far the file indents, judged by this collection against its key. */
  const stepOf = ({ node, key }: Slot): number => (key && isMap(node) && !node.flow && column(node) - column(key)) || 2;

  /** Whole lines, each led by a line end, to go in at the end of a line. */
  const block = (value: unknown, indent: number, step: number): string =>
    toYaml(value, step)
      .slice(0, -1)
      .split("\n")
      .map((line) => lineEnd + (line && " ".repeat(indent) + line))
      .join("");

  /** The end of the last line that belongs to a node. Comments that follow it belong to what comes next. */
  const lastLineEnd = (node: Node): number => {
    const leaf = lastLeaf(node);
    const end = endOf(leaf);
    if (!isBlockScalar(leaf) || !isBreak(end - 1)) return endOfLine(end);
    return end - (text.startsWith("\r\n", end - 2) ? 2 : 1);
  };

  function replace(slot: Slot, value: unknown): Splice[] {
    const { node, parent, key } = slot;
    const [start, end] = [startOf(node), endOf(node)];
    if (key && parent && !parent.flow && (typeof value === "object" || isBlockScalar(node))) {
      const removed = { start: skipSpacesBack(start), end: isBlockScalar(node) ? lastLineEnd(node) : end, text: "" };
      if (typeof value !== "object") {
        return [{ ...removed, text: block({ k: value }, column(key), 2).replace(/^\s*k:/, "") }];
      }
      const lines = { start: endOfLine(removed.end), text: block(value, column(key) + 2, 2) };
      return start === end ? [lines] : [removed, lines];
    }
    const single = isScalar(node) && node.type === "QUOTE_SINGLE" && typeof value === "string" && !/['\n]/.test(value);
    const written = single ? `'${value}'` : JSON.stringify(value);
    // An empty value starts at its comment, if it has one.
    if (start === end) return [{ start: skipSpacesBack(start), text: ` ${written}` }];
    return [{ start, end, text: written }];
  }

  function add(slot: Slot, collection: Collection, entries: object): Splice[] {
    if (collection.flow) return addToFlow(slot, collection, entries);
    const indent = column(collection);
    const lines = block(entries, indent, stepOf(slot));
    const leaf = lastLeaf(collection);
    // Ending the file's last line would add a line feed to a block scalar there, so go in first instead.
    if (isMap(collection) && isBlockScalar(leaf) && !isBreak(endOf(leaf) - 1)) {
      return [{ start: startOf(collection), text: lines.trimStart() + lineEnd + " ".repeat(indent) }];
    }
    return [{ start: lastLineEnd(collection), text: lines }];
  }

  /** JSON is flow YAML, so writing JSON suits both. */
  function addToFlow(slot: Slot, collection: Collection, entries: object): Splice[] {
    const [first, last] = [collection.items.at(0), collection.items.at(-1)];
    const inline = JSON.stringify(entries, null, 1).replace(/\n */g, " ").slice(2, -2);
    if (!last) {
      return slot.key && !slot.parent?.flow
        ? replace(slot, entries)
        : [{ start: startOf(collection) + 1, text: inline }];
    }
    const firstStart = startOf((isPair(first) ? first.key : first) as Node);
    const [outer, inner] = [margin(startOf(collection)), margin(firstStart)];
    const spread = startOfLine(firstStart) > startOf(collection);
    const separator = spread ? `,${lineEnd}${inner}` : ", ";
    const step = inner.slice(outer.length) || "  ";
    const written = spread
      ? JSON.stringify(entries, null, step)
          .slice(2, -2)
          .trimStart()
          .replaceAll(`\n${step}`, lineEnd + inner)
      : inline;
    // A key is added at the front, so that no existing line needs a comma. A list item is added at the end.
    return isMap(collection) && !collection.items.some(isMerge)
      ? [{ start: firstStart, text: written + separator }]
      : [{ start: endOf((isPair(last) ? (last.value ?? last.key) : last) as Node), text: separator + written }];
  }

  // `<<` comes first throughout, since Kubernetes' YAML parser lets a later merge override an earlier key.
  function merge({ node, parent, key }: Slot, entries: object): Splice[] {
    const start = node.anchor ? text.lastIndexOf(`&${node.anchor}`, startOf(node)) : startOf(node);
    const isBlock = isCollection(node) && !node.flow;
    if (!key || parent?.flow) {
      return [
        { start, text: "{<<: " },
        { start: endOf(node), text: `, ${JSON.stringify(entries).slice(1)}` },
      ];
    }
    // The shared lines keep their indentation, so the new level has to fit between them and their key.
    const indent = column(key) + (isBlock ? Math.ceil((column(node) - column(key)) / 2) : 2);
    return [
      { start: skipSpacesBack(start), end: start, text: `${lineEnd}${" ".repeat(indent)}<<: ` },
      { start: lastLineEnd(node), text: block(entries, indent, 2) },
    ];
  }

  return { replace, add, merge };
}

const startOf = (node: Node): number => node.range?.[0] ?? 0;
const endOf = (node: Node): number => node.range?.[1] ?? 0;
const isBlockScalar = (node: Node): boolean => isScalar(node) && node.type?.startsWith("BLOCK") === true;
const isMerge = ({ key }: { key: unknown }): boolean => isScalar(key) && key.source === "<<";

function lastLeaf(node: Node): Node {
  if (!isCollection(node) || node.flow) return node;
  const last: unknown = node.items.at(-1);
  const child = isPair(last) ? (last.value ?? last.key) : last;
  return isNode(child) ? lastLeaf(child) : node;
}
