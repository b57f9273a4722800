import type { Logger } from "../util/logger.ts";
import type { Io } from "./io.ts";
import type { OptionGroup, Values } from "./options/option.ts";
import type { Screen } from "./screen.ts";

export interface Invocation<O> {
  options: O;
  /** The options that the user gave, by flag or by variable, as they were written. */
  texts: Record<string, string[]>;
  args: string[];
  io: Io;
  log: Logger;
  screen: Screen;
  /** Sets the activity on the progress line. `undefined` clears the line, as is needed before printing a report. */
  progress: (activity: string | undefined) => void;
}

/** A row of the command table. Only its options are loaded at start-up; `run` imports the rest. */
export interface Command<O = never> {
  name: string;
  /** In commander's notation, such as `<base> [head]`. */
  arguments?: string;
  summary: string;
  groups: readonly OptionGroup[];
  /** The options that `--help` shows beside the everyday ones. By default those of the first group. */
  featured?: string[];
  /** Each is a comment and a command line. */
  examples: [string, string][];
  /** Resolves to the exit code. */
  run(invocation: Invocation<O>): Promise<number>;
}

/** The parsed values of several groups, as one object. */
export type OptionsOf<Groups extends readonly OptionGroup[]> = Groups extends readonly [
  infer First extends OptionGroup,
  ...infer Rest extends readonly OptionGroup[],
]
  ? Values<First> & OptionsOf<Rest>
  : unknown;
