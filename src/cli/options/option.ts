import { ParseError, UsageError } from "../../util/errors.ts";
import { commaList } from "../../util/lists.ts";
import { parseBoolean, parseChoice } from "../../util/scalars.ts";

/** A row of an options table. Its key gives the flag and the variable: `maxRollouts` is `--max-rollouts`. */
export interface Option<T> {
  help: string;
  /** What stands for the value in help. A switch has none. */
  placeholder?: string;
  /** The default, as a user would write it. */
  fallback?: string;
  short?: string;
  /** Variables that are read when the `RESTAMP_` one is not set. */
  variables?: string[];
  /** Gets the text of each time that the option was given, so none if it was not and has no default. */
  parse(texts: string[]): T;
}

export type Options = Record<string, Option<unknown>>;

export interface OptionGroup<O extends Options = Options> {
  title: string;
  options: O;
}

export type Values<G extends OptionGroup> = { [K in keyof G["options"]]: ReturnType<G["options"][K]["parse"]> };

/** The part of a group that affects a command. */
export function only<O extends Options, const K extends keyof O & string>(
  { title, options }: OptionGroup<O>,
  ...keys: K[]
): OptionGroup<Pick<O, K>> {
  return { title, options: Object.fromEntries(keys.map((key) => [key, options[key]])) as Pick<O, K> };
}

type Extras = Pick<Option<unknown>, "short" | "variables">;

export function toggle(help: string, fallback = false, extras?: Extras): Option<boolean> {
  const parse = (texts: string[]): boolean => parseBoolean(texts.at(-1) || String(fallback));
  return { help, fallback: String(fallback), parse, ...extras };
}

export function value<T>(
  placeholder: string,
  parse: (text: string) => T,
  fallback: string,
  help: string,
  extras?: Extras,
): Option<T> {
  return { help, placeholder, fallback, parse: (texts) => parse(texts.at(-1) || fallback), ...extras };
}

/** An empty value is the same as none, which is what a chart renders for one that is not set. */
export function optional<T>(
  placeholder: string,
  parse: (text: string) => T,
  help: string,
  extras?: Extras,
): Option<T | undefined> {
  return { help, placeholder, parse: (texts) => (texts.at(-1) ? parse(texts.at(-1)!) : undefined), ...extras };
}

export function choice<const T extends string>(choices: readonly T[], help: string, extras?: Extras): Option<T> {
  return value(choices.join("|"), (text) => parseChoice(text, choices), choices[0]!, help, extras);
}

/** Comma-separated, and may be repeated. */
export function list<T>(placeholder: string, parse: (text: string) => T, help: string, extras?: Extras): Option<T[]> {
  return { help, placeholder, parse: (texts) => texts.flatMap(commaList).map(parse), ...extras };
}

export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function variableOf(key: string): string {
  return `RESTAMP_${flagOf(key).slice(2).replaceAll("-", "_").toUpperCase()}`;
}

/** Flags win over variables, and variables over the default. */
export function resolve<T>(key: string, option: Option<T>, given: string[] | undefined, env: NodeJS.ProcessEnv): T {
  const variable = variableSet(key, option, env);
  const text = variable ? env[variable] : option.fallback;
  return blaming(!given && variable ? variable : flagOf(key), () =>
    option.parse(given ?? (text === undefined ? [] : [text])),
  );
}

/** What the user gave for an option, if anything. */
export function givenTexts(
  key: string,
  option: Option<unknown>,
  given: string[] | undefined,
  env: NodeJS.ProcessEnv,
): string[] | undefined {
  const variable = variableSet(key, option, env);
  return given ?? (variable === undefined ? undefined : [env[variable]!]);
}

function variableSet(key: string, { variables = [] }: Option<unknown>, env: NodeJS.ProcessEnv): string | undefined {
  return [variableOf(key), ...variables].find((name) => env[name]);
}

/** Turns a ParseError into a UsageError that names where the text came from. */
export function blaming<T>(origin: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof ParseError ? new UsageError(`${origin}: ${error.message}`) : error;
  }
}
