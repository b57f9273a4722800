import { ParseError, quote } from "./errors.ts";

const trueSpellings = ["1", "t", "T", "true", "True", "TRUE"];
const falseSpellings = ["0", "f", "F", "false", "False", "FALSE"];

export function isTrue(text: string | undefined): boolean {
  return text !== undefined && trueSpellings.includes(text);
}

/** Go's spellings, as Reloader takes them. */
export function parseBoolean(text: string): boolean {
  if (!isTrue(text) && !falseSpellings.includes(text)) throw new ParseError(`${quote(text)} is not "true" or "false"`);
  return isTrue(text);
}

export function parseCount(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new ParseError(`${quote(text)} is not a whole number such as 20`);
  return Number(text);
}

export function parseChoice<T extends string>(text: string, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
  if (choice === undefined) throw new ParseError(`${quote(text)} is not one of ${choices.join(", ")}`);
  return choice;
}
