import { ParseError, quote } from "../../util/errors.ts";
import { unique } from "../../util/lists.ts";
import { own, type Strings } from "./objects.ts";

type Operator = "exists" | "absent" | "in" | "notin" | ">" | "<";

export interface Requirement {
  key: string;
  operator: Operator;
  values: string[];
}

/** A Kubernetes label selector: every requirement must hold. */
export type Selector = Requirement[];

const longestText = 4096;
const operators: Record<string, Operator> = { "=": "in", "==": "in", "!=": "notin", ">": ">", "<": "<" };
const labelName = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;
const labelPrefix = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

/** The whole grammar that the API server takes, except that an empty selector is refused. */
export function parseSelector(text: string): Selector {
  if (text.length > longestText) throw new ParseError(`a label selector may have ${longestText} characters`);
  // A comma inside parentheses separates values, not requirements.
  return text.split(/,(?![^()]*\))/).map((part) => {
    const requirement = parseRequirement(part.match(/==|!=|[=!<>(),]|[^=!<>(), \t\r\n]+/g) ?? []);
    if (requirement && isValid(requirement)) return requirement;
    throw new ParseError(`${quote(text)} is not a label selector such as app=web,tier in (a,b),!canary`);
  });
}

function parseRequirement([key, operator, ...rest]: string[]): Requirement | undefined {
  if (key === undefined) return undefined;
  if (operator === undefined) return { key, operator: "exists", values: [] };
  if (key === "!") return rest.length === 0 ? { key: operator, operator: "absent", values: [] } : undefined;
  if (operator === "in" || operator === "notin") {
    const [, list] = /^\((.*)\)$/.exec(rest.join(" ")) ?? [];
    // The API server refuses some runs of empty values, such as (a,,), so repeats must not be sent on to it.
    const values = list?.split(",").map((value) => value.trim());
    return values && { key, operator, values: unique(values) };
  }
  const comparison = own(operators, operator);
  return comparison && { key, operator: comparison, values: [rest.join(" ")] };
}

function isValid({ key, operator, values }: Requirement): boolean {
  const [name = "", prefix, ...extra] = key.split("/").reverse();
  const validPrefix = prefix === undefined || (prefix.length <= 253 && labelPrefix.test(prefix));
  const validValue = (value: string): boolean =>
    (value === "" || labelName.test(value)) && ((operator !== ">" && operator !== "<") || integer(value) !== undefined);
  return labelName.test(name) && validPrefix && extra.length === 0 && values.every(validValue);
}

function integer(text: string | undefined): bigint | undefined {
  return text !== undefined && /^\d+$/.test(text) && BigInt(text) < 2n ** 63n ? BigInt(text) : undefined;
}

export function selects(selector: Selector, labels: Strings | undefined): boolean {
  return selector.every(({ key, operator, values }) => {
    const value = own(labels, key);
    if (operator === "exists" || operator === "absent") return (value !== undefined) === (operator === "exists");
    if (operator === "in" || operator === "notin") {
      return (value !== undefined && values.includes(value)) === (operator === "in");
    }
    const [actual, bound] = [integer(value), integer(values[0])!];
    return actual !== undefined && (operator === ">" ? actual > bound : actual < bound);
  });
}

/** Such a selector can be met by removing a label, which leaves no trace in `managedFields`. */
export function hasNegation(selector: Selector): boolean {
  return selector.some(({ operator }) => operator === "absent" || operator === "notin");
}

export function formatSelector(selector: Selector): string {
  return selector
    .map(({ key, operator, values }) => {
      if (operator === "exists" || operator === "absent") return operator === "exists" ? key : `!${key}`;
      if (operator === ">" || operator === "<") return `${key}${operator}${values[0]}`;
      if (values.length === 1) return `${key}${operator === "in" ? "=" : "!="}${values[0]}`;
      return `${key} ${operator} (${values.join(",")})`;
    })
    .join(",");
}
