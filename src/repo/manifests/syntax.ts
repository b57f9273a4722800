import {
  Composer,
  type CST,
  Document,
  type DocumentOptions,
  isAlias,
  isCollection,
  isNode,
  isPair,
  Lexer,
  type Node,
  parseAllDocuments,
  type ParseOptions,
  Parser,
  Schema,
  type SchemaOptions,
  visit,
  type YAMLError,
} from "yaml";
import { UsageError } from "../../util/errors.ts";
import type { Path } from "./tree.ts";

export const limits = {
  fileBytes: 32 * 2 ** 20,
  depth: 200,
  aliasesPerDocument: 10_000,
  /** How much longer a file would be with every alias written out. */
  aliasCharacters: 16 * 2 ** 20,
};

export class ManifestError extends UsageError {
  readonly file: string;

  constructor(file: string, line: number | undefined, cause: string) {
    super(`${file}${line === undefined ? "" : `:${line}`}: ${cause}`);
    this.file = file;
  }
}

export interface Parsed {
  /** Null for an empty document. */
  root: Node | null;
  value: unknown;
  /** The anchored nodes that some alias uses. */
  shared: Set<Node>;
}

const tooDeep = `nested deeper than the limit of ${limits.depth} levels`;

export interface Reading {
  /** The text with parts blanked out, if some need not be parsed. */
  parsed?: string;
  /** Reads an unquoted `off` or `yes` as a boolean, as Helm and Argo CD do. To kustomize it is text. */
  isYaml11?: boolean;
}

const yaml11Booleans = new Schema({ schema: "yaml-1.1" }).tags.filter(({ tag }) => tag.endsWith(":bool"));

/** Parses YAML or JSON as leniently as kubectl does: merge keys work, and the last of two equal keys wins. */
export function parseDocuments(text: string, file: string, reading: Reading = {}): Parsed[] {
  try {
    return parseChecked(text, file, reading);
  } catch (error) {
    // The parser recurses, so extreme nesting overflows the stack before the depth can be measured.
    throw error instanceof RangeError ? new ManifestError(file, 1, tooDeep) : error;
  }
}

/** Where in the text the part of a document at a path starts. */
export function offsetIn({ root }: Parsed, path: Path): number {
  const node = isCollection(root) && path.length > 0 ? root.getIn(path, true) : root;
  return (isNode(node) && node.range?.[0]) || 0;
}

function parseChecked(text: string, file: string, { parsed = text, isYaml11 }: Reading): Parsed[] {
  const fail = (offset: number, cause: string): never => {
    throw new ManifestError(file, lineCounter(text)(offset), cause);
  };
  // A lone carriage return ends a line for Kubernetes, and not for the parser. The swap moves no offset.
  const source = parsed.replace(/\r(?!\n)/g, "\n");
  const customTags = isYaml11 ? yaml11Booleans : [];
  const options = { customTags, merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  const isSound = ({ errors }: Document): boolean => errors.length === 0;
  const strict: Document.Parsed[] = parseAllDocuments(source, options);
  const lenient = strict.every(isSound) ? strict : parseLeniently(source, options);
  // Where both fail, the strict parser stops nearer to the mistake.
  const documents = lenient.every(isSound) ? lenient : strict;
  const budget = { characters: limits.aliasCharacters };
  return documents.map((document) => {
    const [error] = document.errors;
    if (error) fail(error.pos[0], causeOf(error, source));
    if (isTooDeep(document.contents, limits.depth)) fail(document.range[0], tooDeep);
    const shared = followAliases(document, budget, fail);
    try {
      return { root: document.contents, value: document.toJS({ maxAliasCount: -1 }) as unknown, shared };
    } catch (cause) {
      return fail(document.range[0], cause instanceof RangeError ? tooDeep : "<< must refer to a map");
    }
  });
}

function isTooDeep(node: unknown, room: number): boolean {
  if (isPair(node)) return isTooDeep(node.key, room) || isTooDeep(node.value, room);
  return isCollection(node) && (room === 0 || node.items.some((item) => isTooDeep(item, room - 1)));
}

function causeOf({ code, message, pos: [start, end] }: YAMLError, source: string): string {
  if (code === "RESOURCE_EXHAUSTION") return tooDeep;
  if (/:\u00a0|^ *\u00a0/m.test(source.slice(start, end + 1))) return "a no-break space stands where a space should";
  if (code === "MULTILINE_IMPLICIT_KEY") return 'expected "key: value"; check the indentation';
  // What follows a colon in the parser's message is a piece of the file, which may be a Secret's value.
  return message.replace(/: .*/s, "");
}

/** The first document that is not empty, if the text parses. */
export function documentIn(text: string): Parsed | undefined {
  try {
    return parseDocuments(text, "").find(({ value }) => value !== null);
  } catch (error) {
    if (error instanceof ManifestError) return undefined;
    throw error;
  }
}

/** Measures what aliases would expand to without expanding them, so that a billion laughs fail at once. */
function followAliases(
  document: Document,
  budget: { characters: number },
  fail: (offset: number, cause: string) => never,
): Set<Node> {
  const anchors = new Map<string, { node: Node; length?: number }>();
  const shared = new Set<Node>();
  let aliases = 0;

  const measure = (node: unknown): void => {
    if (isPair(node)) return [node.key, node.value].forEach(measure);
    if (!isNode(node)) return;
    const [start = 0, end = 0] = node.range ?? [];
    if (isAlias(node)) {
      const anchor =
        anchors.get(node.source) ?? fail(start, "an alias has no anchor; quote a value that starts with *");
      budget.characters -= anchor.length ?? fail(start, "an alias is inside its own anchor");
      if (budget.characters < 0) fail(start, `aliases expand to more than ${limits.aliasCharacters / 2 ** 20} MiB`);
      if (++aliases > limits.aliasesPerDocument) fail(start, `more than ${limits.aliasesPerDocument} aliases`);
      return void shared.add(anchor.node);
    }
    const anchor = { node, length: undefined as number | undefined };
    const before = budget.characters;
    if (node.anchor) anchors.set(node.anchor, anchor);
    if (isCollection(node)) node.items.forEach(measure);
    anchor.length = end - start + before - budget.characters;
  };
  measure(document.contents);
  return shared;
}

/** Whether `{{` or `{%` stands where YAML expects structure. Inside a string, as in an alert rule, it is only text. */
export function isTemplate(text: string): boolean {
  if (!/\{[{%]/.test(text)) return false;
  let previous = "";
  for (const token of new Lexer().lex(text)) {
    if (token === "\x1f") continue; // The lexer's mark before a scalar.
    if (previous === "{" && (token === "{" || token.startsWith("%"))) return true;
    previous = token;
  }
  return false;
}

/** A placeholder of Go templates, Jinja, ERB, Terraform or envsubst. */
export const placeholders = /\{\{.*?\}\}|\{%.*?%\}|<%.*?%>|[%$]\{.*?\}/g;

/** Whether text that does not parse would parse without its placeholders, and is therefore a template. */
export function parsesWithoutPlaceholders(text: string): boolean {
  const lines = text.split("\n").map((line) => {
    // No template has a line this long, and the search is quadratic on one that is full of unclosed placeholders.
    if (line.length > 2000) return line;
    return /^\s*(\$\w+)?\s*$/.test(line.replace(placeholders, "")) ? "" : line.replace(placeholders, "x");
  });
  return documentIn(lines.join("\n")) !== undefined;
}

/** Gives the line of each offset, for offsets that never decrease, in one pass over the text. */
export function lineCounter(text: string): (offset: number) => number {
  let [line, counted] = [1, 0];
  return (offset) => {
    line += text.slice(counted, offset).match(/\r\n|\n|\r/g)?.length ?? 0;
    counted = Math.max(counted, offset);
    return line;
  };
}

/** Block YAML. Only a value that no parser could take for a number or a boolean goes unquoted, which no hash does. */
export function toYaml(value: unknown, indent = 2): string {
  const document = new Document(value, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
  visit(document, {
    Scalar(position, scalar) {
      if (position !== "key" && /^(\d.*|[\da-f-]{8,})$/.test(String(scalar.value))) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ indent, lineWidth: 0 });
}

/** What this file relies on inside the lexer. The tests fail if an upgrade moves it. */
interface LexerInternals {
  indentNext: number;
  parseFlowCollection(): Generator<string, unknown>;
  parseQuotedScalar(): Generator<string, unknown>;
}

/**
 * Kubernetes' parser accepts YAML that the specification does not, and repositories have it: lines of a quoted string
 * or of `[...]` that are indented no further than their key, a comment with no space before it, and `\'`.
 */
function parseLeniently(source: string, options: ParseOptions & DocumentOptions & SchemaOptions): Document.Parsed[] {
  const lexer = new Lexer();
  const internals = lexer as unknown as LexerInternals;
  for (const method of ["parseFlowCollection", "parseQuotedScalar"] as const) {
    const strict = internals[method].bind(lexer);
    internals[method] = function* () {
      const { indentNext } = internals;
      internals.indentNext = 0;
      const next: unknown = yield* strict();
      internals.indentNext = indentNext;
      return next;
    };
  }

  function* tokens(): Generator<CST.Token> {
    const parser = new Parser();
    for (const lexeme of lexer.lex(source)) yield* parser.next(lexeme);
    yield* parser.end();
  }
  const documents = [...new Composer(options).compose(tokens())];
  for (const document of documents) {
    document.errors = document.errors.filter(
      ({ message }) => !/^Comments must be separated|sequence \\'$/.test(message),
    );
  }
  return documents;
}
