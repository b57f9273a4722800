import { isMap, isNode, isScalar, isSeq, parseDocument, type YAMLMap } from "yaml";

export interface Schema {
  type?: string[];
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
}

/** Helm drops a key that is left empty, defaults and all. The templates cannot do without these. */
const indispensable = ["image", "reloader", "deployment", "rbac", "serviceAccount"];

/** A section of the values by its keys; `true` where anything may be below. */
export type KnownKeys = true | { [key: string]: KnownKeys };

/**
 * Derives the schema from values.yaml. A value has the type of its default, unless the comment after it says
 * `type: a, b` or `one of: a, b`. Null is always allowed, since it is how values files leave a key empty.
 * Unknown keys pass: the chart warns about them.
 */
export function valuesSchema(valuesYaml: string): Schema {
  return schemaOf(parseDocument(valuesYaml).contents);
}

export function knownKeys({ properties }: Schema): KnownKeys {
  if (!properties) return true;
  return Object.fromEntries(Object.entries(properties).map(([key, schema]) => [key, knownKeys(schema)]));
}

function schemaOf(node: unknown): Schema {
  const [, hint, list = ""] = /^ (type|one of): (.+)/.exec((isNode(node) && node.comment) || "") ?? [];
  if (hint === "type") return { type: [...list.split(", "), "null"] };
  if (hint === "one of") return { enum: [...list.split(", "), "", null] };
  return { type: [typeOf(node), "null"], ...(isMap(node) && node.items.length > 0 && sectionOf(node)) };
}

function sectionOf({ items }: YAMLMap): Schema {
  const properties = Object.fromEntries(items.map(({ key, value }) => [String(key), schemaOf(value)]));
  const required = indispensable.filter((key) => key in properties);
  return { properties, ...(required.length > 0 && { required }) };
}

function typeOf(node: unknown): string {
  if (isMap(node)) return "object";
  if (isSeq(node)) return "array";
  if (!isScalar(node) || node.value === null) throw new Error("values.yaml: a null default needs a `# type:` comment");
  return typeof node.value === "number" ? "integer" : typeof node.value;
}
