// The options of the commands that a person runs against an install.

import { parseSourceRef } from "../../core/model/workload-ref.ts";
import { minute, parseDuration } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";
import type { OptionsOf } from "../command.ts";
import { install } from "./cluster.ts";
import { reporting } from "./general.ts";
import { passGroups } from "./groups.ts";
import { optional, toggle } from "./option.ts";

/** What each of those commands takes. */
const common = [reporting, ...passGroups, install] as const;

const strictness = {
  title: "Report",
  options: { strict: toggle("Exit 1 if a workload is invalid, blocked, stale or failing") },
};

export const statusGroups = [strictness, ...common] as const;
export type StatusOptions = OptionsOf<typeof statusGroups>;

export const explainGroups = common;
export type ExplainOptions = OptionsOf<typeof explainGroups>;

export const doctorGroups = common;
export type DoctorOptions = OptionsOf<typeof doctorGroups>;

const rehearsal = {
  title: "Acting on an install",
  options: { dryRun: toggle("Show what would be done, and write nothing") },
};

/** For `resume`, `unfreeze` and `approve`. */
export const actingGroups = [rehearsal, ...common] as const;
export type ResumeOptions = OptionsOf<typeof actingGroups>;
export type UnfreezeOptions = ResumeOptions;
export type ApproveOptions = ResumeOptions;

const freezing = {
  title: "Freezing",
  options: {
    reason: optional("TEXT", String, "Why. Each deferred restart shows it"),
    for: optional("DURATION", parseSpan, "When the freeze ends by itself. By default it lasts until it is lifted"),
  },
};

export const freezeGroups = [freezing, ...actingGroups] as const;
export type FreezeOptions = OptionsOf<typeof freezeGroups>;

const listing = {
  title: "History",
  options: {
    since: optional("DURATION|TIME", parseSince, "Only entries since then, such as 2h, 7d or 2030-01-07T12:00:00Z"),
    source: optional("KIND/NAME", parseSourceRef, "Only entries about this ConfigMap or Secret"),
    compare: toggle("Compare what run --shadow would have restarted with what Reloader did"),
  },
};

export const historyGroups = [listing, ...common] as const;
export type HistoryOptions = OptionsOf<typeof historyGroups>;

/** A duration that may begin with days, as people write them here. */
function parseSpan(text: string): number {
  const [, days, rest] = /^(\d{1,4})d(.*)$/.exec(text) ?? [];
  return days ? Number(days) * 24 * 60 * minute + (rest ? parseDuration(rest) : 0) : parseDuration(text);
}

/** A duration counts back from now, which only the API server can tell. */
function parseSince(text: string): (now: number) => number {
  if (!/^\d{4}-\d\d-\d\d/.test(text)) {
    const span = parseSpan(text);
    return (now) => now - span;
  }
  const time = Date.parse(text);
  if (Number.isNaN(time)) throw new ParseError(`${quote(text)} is not a time such as 2030-01-07T12:00:00Z`);
  return () => time;
}
