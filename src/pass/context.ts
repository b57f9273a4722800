import type { DecisionContext, Key, Policy } from "../core/model/policy.ts";
import type { Reader } from "../observe/reader.ts";
import type { OpenView } from "../observe/view.ts";
import type { InstallSettings } from "../state/settings.ts";
import type { Logger } from "../util/logger.ts";
import type { Effects } from "./effects.ts";
import type { Marking, WorkloadFilter } from "./settings.ts";

/** What stays the same from one pass to the next. */
export interface Context extends Reader {
  openView: OpenView;
  effects: Effects;
  log: Logger;
  /** Asks a pass to finish the patches that it has begun, and start no more. */
  signal: AbortSignal;
  /** From `--key-file`. */
  key?: Key;
  /** A pass from a shell that found no install, and was given none. */
  isGuest?: boolean;
  /** For an install: the settings that it publishes. */
  settingsOf?: (policy: Policy) => InstallSettings;
  readings?: DecisionContext["readings"];
  filter?: WorkloadFilter;
  marking?: Marking;
}
