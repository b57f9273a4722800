import { parseDuration } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { commaList } from "../../util/lists.ts";
import { parseBoolean, parseChoice } from "../../util/scalars.ts";
import type { Check } from "../model/check.ts";
import { settingKeys } from "../model/names.ts";
import type { SelectionPolicy } from "../model/policy.ts";
import { selectableNames } from "../model/strategy.ts";
import { parseWindow, type Window } from "../model/window.ts";
import { kindCalled, parseWorkloadRef } from "../model/workload-ref.ts";
import type { Workload } from "../model/workload.ts";
import { type Annotated, parsedAnywhere, unlessEmpty } from "./annotations.ts";
import { pickChecks } from "./checks.ts";
import { parseReloadUrl, parseSignal, type SignalSetting, type UrlSetting } from "./reload-settings.ts";

/** The annotations that say when and how a workload restarts. Each one overrides the flag of the same meaning. */
export interface Settings {
  pausePeriod?: number;
  cooldown?: number;
  window?: Window;
  /** Workloads in the same namespace, as `Kind/name`. */
  after?: string[];
  hold?: boolean;
  strategy?: string;
  /** `true` puts it first among the canaries, and `false` keeps it out of them. */
  canary?: boolean;
  /** It takes a change only when all consumers of the lower stages have proven it. */
  stage?: number;
  soak?: number;
  checks?: Check[];
  /** For a Job or CronJob: run it when its config changes. */
  rerun?: boolean;
  /** `false` leaves its pods on the live sources. */
  pin?: boolean;
  signal?: SignalSetting;
  reloadUrl?: UrlSetting;
  /** What to do about a change that cannot be reloaded. */
  reloadFallback?: "restart" | "stale";
}

const mostPredecessors = 50;

/** Throws a ParseError that names the annotation. */
export function readSettings(places: Annotated, policy: SelectionPolicy): Settings {
  const { keys, kinds, strategies, central, offline } = policy;
  const read = <T>(key: string, parse: (text: string) => T): T | undefined =>
    parsedAnywhere(places, key, unlessEmpty(parse));
  return {
    pausePeriod: read(keys.pausePeriod, parseDuration),
    cooldown: read(settingKeys.cooldown, parseDuration),
    window: read(settingKeys.window, parseWindow),
    after: read(settingKeys.after, (text) => parsePredecessors(text, kinds)),
    canary: read(settingKeys.canary, parseBoolean),
    stage: read(settingKeys.stage, parseStage),
    soak: read(settingKeys.soak, parseDuration),
    // Files are often judged without the rules that an install has.
    checks: offline && !central ? undefined : read(settingKeys.checks, (text) => pickChecks(text, central?.checks)),
    rerun: read(settingKeys.rerun, parseBoolean),
    pin: read(settingKeys.pin, parseBoolean),
    signal: read(settingKeys.signal, parseSignal),
    reloadUrl: read(settingKeys.reloadUrl, parseReloadUrl),
    reloadFallback: read(settingKeys.reloadFallback, (text) => parseChoice(text, ["restart", "stale"] as const)),
    hold: read(settingKeys.hold, parseBoolean),
    strategy: read(settingKeys.strategy, (text) => parseChoice(text, selectableNames(strategies))),
  };
}

function parsePredecessors(text: string, kinds: SelectionPolicy["kinds"]): string[] {
  const refs = commaList(text);
  if (refs.length > mostPredecessors) throw new ParseError(`it names more than ${mostPredecessors} workloads`);
  return refs.map(parseWorkloadRef).map(({ kind, name }) => `${kindCalled(kinds, kind).name}/${name}`);
}

function parseStage(text: string): number {
  if (/^[-+]?\d{1,6}$/.test(text.trim())) return Number(text);
  throw new ParseError(`${quote(text)} is not a whole number such as 1 or -1`);
}

/** Why a change does not run this workload, if it is a Job or CronJob that it does not run. */
export function whyNotRerun(
  { kind, owner, settings }: Pick<Workload, "kind" | "owner"> & { settings: Settings },
  { rerunJobs }: Pick<SelectionPolicy, "rerunJobs">,
): "owned" | "not-asked" | undefined {
  if (!kind.runsToCompletion) return undefined;
  // A CronJob stays as it is when it runs. A Job would be deleted under its controller.
  if (owner && !kind.runs) return "owned";
  return (settings.rerun ?? rerunJobs) ? undefined : "not-asked";
}

export const notRerunAdvice = `Reloader would run it when its config changes, and Restamp does not. For that, set ${settingKeys.rerun}: "true" on it, or give --rerun-jobs`;
