import type { PolicyRule } from "../../support/rbac.ts";
import type { Install } from "../install.ts";

/** How today's code must go on from a state in which an earlier release left a cluster. */
export interface State {
  flags?: string[];
  /** The install's rights, where it is not an administrator. */
  rights?: PolicyRule[];
  /** The milliseconds between the release's last pass and the upgrade. */
  downtime?: number;
  /** Runs before the first pass. */
  prepare?(install: Install): unknown;
  /** What the first pass says, by workload. `current` also stands for `restamped`. */
  outcomes: Record<string, string>;
  /** The release's next pass would have acted too, so the first pass may write more than stamps and the state. */
  isDue?: boolean;
  /** Goes on from the first pass, and checks that each change gives exactly one restart. */
  carryOn?(install: Install): Promise<unknown>;
}

export type States = Record<string, State>;
