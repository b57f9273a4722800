// What goes around commander's list of options.

import type { Command } from "./command.ts";
import { ignoredFlags } from "./reloader-spellings.ts";

/** Every command that takes one of these shows it. */
const everyday = ["namespaces", "namespace", "allNamespaces", "output", "dryRun", "strict", "context"];

export function isFeatured({ featured, groups }: Command, key: string): boolean {
  return everyday.includes(key) || (featured ?? Object.keys(groups[0]?.options ?? {})).includes(key);
}

export function examplesText(examples: Command["examples"]): string {
  return `Examples:\n${examples.map(([comment, line]) => `  # ${comment}\n  ${line}\n`).join("")}`;
}

export function closingText({ name }: Command, showsAll: boolean): string {
  if (!showsAll) return `\nrestamp ${name} --help-all lists every option.`;
  const ignored = Object.keys(ignoredFlags).map((flag) => `  ${flag}\n`);
  const reloaders =
    name === "run" ? `\nReloader's options that are accepted, and have no effect:\n${ignored.join("")}` : "";
  return `${reloaders}\nEvery option is also a variable: --log-level is RESTAMP_LOG_LEVEL.`;
}
