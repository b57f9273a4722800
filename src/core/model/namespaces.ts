import { ParseError, quote } from "../../util/errors.ts";
import { compareText, typedList, unique } from "../../util/lists.ts";

/** The namespaces that an annotation names. */
export type NamespaceSet = "*" | readonly string[];

const mostNamespaces = 200;

export function parseNamespace(text: string): string {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new ParseError(`${quote(text)} is not the name of a namespace`);
}

export function parseNamespaceSet(text: string): NamespaceSet {
  const names = unique(typedList(text));
  if (names.includes("*")) return "*";
  if (names.length > mostNamespaces) throw new ParseError(`it names more than ${mostNamespaces} namespaces; use *`);
  return names.map(parseNamespace).sort(compareText);
}

export function hasNamespace(set: NamespaceSet | undefined, namespace: string): boolean {
  return set === "*" || set?.includes(namespace) === true;
}
