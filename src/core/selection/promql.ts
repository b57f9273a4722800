import { closest } from "fastest-levenshtein";
import { ParseError, quote } from "../../util/errors.ts";
import type { Subject } from "../model/check.ts";

const placeholders = ["namespace", "workload", "pods"];

/** A comment, a string with the regular expression's operator before it if it has one, or a `$` outside both. */
const tokens = /#.*|([=!]~\s*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)|\$\{?\w*/g;
/** `label_replace` refers to its groups as `$1`, or as `${name}` for one that the query names. Those stay as they are. */
const variables = /\$(?:\{([A-Za-z]\w*)\}|([A-Za-z]\w*))/g;

/** Checks where the placeholders stand, and returns the function that fills them in. */
export function parseQuery(query: string): (subject: Subject) => string {
  const fill = (subject: Subject): string =>
    query.trim().replace(tokens, (token, operator: string | undefined, string: string | undefined) => {
      if (token.startsWith("#")) return token;
      if (!string) throw new ParseError(`${quote(token)} must be inside quotes, where it cannot change the query`);
      return token.replace(variables, (whole, braced: string | undefined, bare: string) =>
        braced && query.includes(`<${braced}>`) ? whole : textFor(braced ?? bare, subject, operator !== undefined),
      );
    });
  fill({ namespace: "a", workload: "a", pods: ["a"] });
  return fill;
}

function textFor(name: string, subject: Subject, isPattern: boolean): string {
  if (!placeholders.includes(name))
    throw new ParseError(`unknown placeholder $${name}; did you mean $${closest(name, placeholders)}?`);
  if (name !== "pods") return literal(name === "namespace" ? subject.namespace : subject.workload, isPattern);
  if (!isPattern) throw new ParseError('$pods is a regular expression, so write pod=~"$pods"');
  if (subject.pods.length === 0) throw new ParseError("no ready pod is known");
  return `(?:${subject.pods.map((pod) => literal(pod, true)).join("|")})`;
}

/** Of the characters in a Kubernetes name only the dot is special, and brackets escape it in every kind of quotes. */
function literal(name: string, isPattern: boolean): string {
  if (!/^[\w.-]+$/.test(name)) throw new ParseError(`${quote(name)} cannot be put in a query`);
  return isPattern ? name.replaceAll(".", "[.]") : name;
}
