// `diff` parses the manifests of two revisions and edits none, so it has no use for the syntax tree that `yaml` builds.
// js-yaml builds only the values, several times faster. What is edited, or hashed for Git, is parsed by `yaml` alone.
import { FAILSAFE_SCHEMA, type LoadOptions, loadAll, type Schema as JsSchema, Type, YAMLException } from "js-yaml";
import { isScalar, type ScalarTag, Schema } from "yaml";
import { isFields } from "../../core/model/objects.ts";
import { type Located, parseLocated } from "./syntax.ts";

/** What is a number, a boolean or null is taken from `yaml`, so that the two parsers cannot differ on it. */
function scalarTagsOf(schema: "core" | "yaml-1.1"): ScalarTag[] {
  return new Schema({ schema }).tags.filter((tag): tag is ScalarTag => "test" in tag);
}

/** Gives the same values as `parseLocated`, which parses whatever is unusual, and has the limits and the messages. */
function quickParser(customTags: ScalarTag[]): typeof parseLocated {
  const schema = FAILSAFE_SCHEMA.extend({ implicit: [...scalarTagsOf("core"), ...customTags].map(typeOf) });
  return (text, file, { parsed = text } = {}) =>
    parseOrdinary(parsed, schema) ?? parseLocated(text, file, { parsed, customTags });
}

/** As kustomize reads a resource: an unquoted `off` is text. */
export const parseQuickly = quickParser([]);

/** As Go programs read YAML into JSON: an unquoted `off` is false. A chart's `if` takes the text for true. */
export const parseAsYaml11 = quickParser(scalarTagsOf("yaml-1.1").filter(({ tag }) => tag.endsWith(":bool")));

function typeOf(tag: ScalarTag, index: number): Type {
  return new Type(`scalar-${index}`, {
    kind: "scalar",
    resolve: (text: string) => tag.test!.test(text),
    construct: (text: string): unknown => {
      const resolved = tag.resolve(text, () => undefined, {});
      return isScalar(resolved) ? resolved.value : resolved;
    },
  });
}

/** What js-yaml reads differently, or accepts though Kubernetes does not. */
const unusual = [
  /^%/m, // A directive.
  /^ *\t/m, // A tab in the indentation.
  /^(---|\.\.\.)(?!$| +(#|$))/m, // Content on the line that starts or ends a document.
  /\uFEFF/, // A byte order mark.
  /<< *:/, // A merge key.
  /^(?!---)[ -]*- *(#|$)/m, // A list item that may be empty.
  /\\\r?\n *[\r\n]/, // An escaped line end before an empty line.
  /[|>][-+]?\d[-+]? *$/m, // A block scalar that states its indentation.
  /\n +$/, // Spaces alone on the last line.
];

/** The documents that are not empty, if each is one map with no anchor and no mistake. */
export function parseOrdinary(text: string, schema: JsSchema): Located[] | undefined {
  if (unusual.some((pattern) => pattern.test(text))) return undefined;
  const starts: number[] = [];
  let depth = 0;
  const giveUp = (): never => {
    throw new YAMLException();
  };
  const listener: LoadOptions["listener"] = (event, state) => {
    if (depth === 0) starts.push(state.position);
    depth += event === "open" ? 1 : -1;
    if (("anchor" in state && state.anchor) || hasKeyThatIsNoText(state.result)) giveUp();
  };
  try {
    const documents = loadAll(text, null, { schema, listener, onWarning: giveUp })
      .map((value, index) => ({ value, offsetOf: () => starts[index]! }))
      .filter(({ value }) => value !== null);
    // The members of a list each have a line of their own, and only where a document starts is known here.
    return documents.every(({ value }) => isFields(value) && !("items" in value)) ? documents : undefined;
  } catch (error) {
    if (error instanceof YAMLException) return undefined;
    throw error;
  }
}

/** These are js-yaml's names for a key that is missing, and for one that is a map, as in `{{ name }}`. */
function hasKeyThatIsNoText(value: unknown): boolean {
  return isFields(value) && ("null" in value || "[object Object]" in value);
}
