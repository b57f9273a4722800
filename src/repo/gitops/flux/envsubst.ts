import { RE2JS } from "re2js";
import { RenderError } from "../../manifests/render.ts";

// Flux's dialect of envsubst: only `${name}` is a variable, `$$` is a dollar sign, and every operator that bash uses
// for a default or an alternative gives the default.

/** Gives a variable's value. `hasDefault` tells whether the expression has another value to use. */
export type Variables = (name: string, hasDefault: boolean) => string | undefined;

export function envsubst(text: string, variables: Variables): string {
  let output = "";
  for (let at = 0; ;) {
    const dollar = text.indexOf("$", at);
    if (dollar < 0) return output + text.slice(at);
    output += text.slice(at, dollar);
    if (text[dollar + 1] === "{") {
      const end = closingBrace(text, dollar + 2);
      output += evaluate(text.slice(dollar + 2, end), variables);
      at = end + 1;
    } else {
      output += "$";
      at = dollar + (text[dollar + 1] === "$" ? 2 : 1);
    }
  }
}

const deepestNesting = 20;

function closingBrace(text: string, start: number): number {
  for (let [at, depth] = [start, 1]; at < text.length && depth <= deepestNesting; at++) {
    if (text.startsWith("${", at)) depth++;
    else if (text[at] === "}" && --depth === 0) return at;
  }
  throw new RenderError("postBuild: a ${ is not closed; write $${ for one that is not a variable");
}

function evaluate(expression: string, variables: Variables): string {
  const [, length, name, operator = "", rest = ""] =
    /^(#?)(\w+)(?:(:[-=?+]|=|,,?|\^\^?|##?|%%?|\/[/#%]?|:)(.*))?$/s.exec(expression) ?? [];
  // The expression is not quoted, since it may be part of a Secret's value.
  if (name === undefined) throw new RenderError("postBuild: a ${...} is not a variable; write $${...} to keep it");
  const hasDefault = /^(:[-=?+]|=)$/.test(operator);
  const value = variables(name, hasDefault) ?? "";
  if (length) return String(value.length);
  // Flux evaluates a default even where it is not used, so a variable in it must be set too.
  const argument = envsubst(rest, variables);
  if (hasDefault) return value || argument;

  switch (operator[0]) {
    case ",":
      return operator === ",," ? value.toLowerCase() : value.replace(/^./u, (first) => first.toLowerCase());
    case "^":
      return operator === "^^" ? value.toUpperCase() : value.replace(/^./u, (first) => first.toUpperCase());
    case ":": {
      const [start = 0, count] = argument.split(":").map(Number);
      return value.slice(start).slice(0, count);
    }
    case "/":
      return replace(value, operator, argument);
    case "#":
    case "%":
      return trim(value, operator, argument);
    default:
      return value;
  }
}

function replace(value: string, operator: string, argument: string): string {
  const [from = "", ...others] = argument.split(/(?<!\\)\//).map((part) => part.replace(/\\([/\\])/g, "$1"));
  const to = others.join("/");
  if (operator === "/#") return value.startsWith(from) ? to + value.slice(from.length) : value;
  if (operator === "/%") return value.endsWith(from) ? value.slice(0, value.length - from.length) + to : value;
  return operator === "//" ? value.replaceAll(from, () => to) : value.replace(from, () => to);
}

/** Removes the shortest or the longest prefix (`#`) or suffix (`%`) that matches a glob. */
function trim(value: string, operator: string, glob: string): string {
  const pattern = RE2JS.compile([...glob].map((each) => ({ "*": ".*", "?": "." })[each] ?? RE2JS.quote(each)).join(""));
  const lengths = Array.from({ length: value.length }, (_, index) => index + 1);
  for (const length of operator.length === 2 ? lengths.reverse() : lengths) {
    const cut = operator[0] === "#" ? length : value.length - length;
    const [before, after] = [value.slice(0, cut), value.slice(cut)];
    if (pattern.matches(operator[0] === "#" ? before : after)) return operator[0] === "#" ? after : before;
  }
  return value;
}
