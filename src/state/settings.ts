import * as v from "valibot";
import { storedTime } from "../core/history/entries.ts";
import { stateEntry } from "./entry.ts";

/** The options that an install judges by, as they were written, so that `status` and `explain` can do the same. */
export interface InstallSettings {
  /** Which kind of process published them. `shell` is a one-shot run outside any pod. */
  runner: "loop" | "job" | "shell";
  /** By option, such as `maxRollouts`. No option that can hold a credential is among them. */
  options: Record<string, string[]>;
  /** The name of the strategy that takes the restarts, under `--git-repo` or `--webhook-url`. */
  delegate?: string;
  /** A hash of the central rules, which are stored once beside these. */
  rules?: string;
}

export type PublishedSettings = InstallSettings & { at: number };

const published = v.object({
  runner: v.picklist(["loop", "job", "shell"]),
  options: v.record(v.string(), v.array(v.string())),
  delegate: v.optional(v.string()),
  rules: v.optional(v.string()),
  at: storedTime,
});

const mostRunners = 8;

export const settingsEntry = stateEntry<PublishedSettings[]>("settings", v.array(published), []);

export const rulesEntry = stateEntry("rules", v.string(), "");

/** Runners with different scopes each keep their own entry, so that two of them do not overwrite each other on every pass. */
export function withSettings(all: PublishedSettings[], settings: InstallSettings, now: number): PublishedSettings[] {
  const slotOf = ({ runner, options }: InstallSettings): string =>
    JSON.stringify([
      runner,
      runner === "shell" || [options.namespaces, options.namespaceSelector, options.workloadSelector],
    ]);
  const textOf = ({ options, delegate, rules }: InstallSettings): string => JSON.stringify([options, delegate, rules]);
  const earlier = all.find((each) => slotOf(each) === slotOf(settings));
  if (earlier && textOf(earlier) === textOf(settings)) return all;
  return [...all.filter((each) => each !== earlier), { ...settings, at: now }].slice(-mostRunners);
}

/** The latest that an install has published. A run from a shell counts only where there is no other. */
export function settingsInForce(all: PublishedSettings[]): PublishedSettings | undefined {
  return all.findLast(({ runner }) => runner !== "shell") ?? all.at(-1);
}
