// The options of the commands that a person runs against an install.

import { parseSourceRef } from "../../core/model/workload-ref.ts";
import { minute, parseDuration } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";
import type { OptionsOf } from "../command.ts";
import { connection, install, scope } from "./cluster.ts";
import { webhook, writeBack } from "./delegates.ts";
import { reporting } from "./general.ts";
import { only, optional, toggle } from "./option.ts";
import { pacing } from "./pacing.ts";
import { reloader } from "./reloader.ts";
import { selection, verdict } from "./rules.ts";

/** A preview of a pass needs to know that restarts are handed to another system, but not how to reach that. */
const previewing = [
  selection,
  verdict,
  pacing,
  webhook,
  only(writeBack, "gitRepo"),
  reloader,
  connection,
  install,
] as const;

/** For a command that reads no Secret, and so needs no key. */
const access = only(connection, "kubeconfig", "context", "stateNamespace");

const common = [reporting, scope, ...previewing] as const;

const strictness = {
  title: "Report",
  options: {
    strict: toggle("Exit 1 if a workload is invalid, blocked, stale or failing"),
    watch: toggle("Keep looking: redraw on a terminal, and print what moves in a pipe", false, { short: "w" }),
  },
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

/** For `approve`, which may release workloads in several namespaces. */
export const actingGroups = [rehearsal, ...common] as const;
export type ApproveOptions = OptionsOf<typeof actingGroups>;

export const resumeGroups = [rehearsal, reporting, only(scope, "namespaces"), ...previewing] as const;
export type ResumeOptions = OptionsOf<typeof resumeGroups>;

const aboutVersions = [
  reporting,
  only(scope, "namespaces"),
  only(pacing, "pin", "haltOnFailure"),
  access,
  install,
] as const;

const printing = {
  title: "Versions",
  options: {
    print: optional(
      "VERSION",
      String,
      "Print the source with this version's content, as a manifest. It shows a Secret's values",
    ),
  },
};

export const versionsGroups = [printing, ...aboutVersions] as const;
export type VersionsOptions = OptionsOf<typeof versionsGroups>;

const goingBack = {
  title: "Rolling back",
  options: {
    to: optional("VERSION", String, "The version to go back to. By default the latest that is known to be good"),
  },
};

export const rollbackGroups = [goingBack, rehearsal, ...aboutVersions] as const;
export type RollbackOptions = OptionsOf<typeof rollbackGroups>;

const namespaces = only(scope, "namespaces", "allNamespaces", "namespacesToIgnore", "namespaceSelector");

export const unfreezeGroups = [namespaces, rehearsal, reporting, access] as const;
export type UnfreezeOptions = OptionsOf<typeof unfreezeGroups>;

const freezing = {
  title: "Freezing",
  options: {
    reason: optional("TEXT", String, "Why. Each deferred restart shows it"),
    for: optional("DURATION", parseSpan, "When the freeze ends by itself. By default it lasts until it is lifted"),
  },
};

export const freezeGroups = [freezing, ...unfreezeGroups] as const;
export type FreezeOptions = OptionsOf<typeof freezeGroups>;

const listing = {
  title: "History",
  options: {
    since: optional("DURATION|TIME", parseSince, "Only entries since then, such as 2h, 7d or 2030-01-07T12:00:00Z"),
    source: optional("KIND/NAME", parseSourceRef, "Only entries about this ConfigMap or Secret"),
    compare: toggle("Compare what run --shadow would have restarted with what Reloader did"),
  },
};

/** The history is completed from the stamps of the workloads that have opted in. */
const optingIn = only(
  selection,
  "config",
  "wave",
  "autoReloadAll",
  "ignoredWorkloadTypes",
  "isArgoRollouts",
  "customKind",
);

export const historyGroups = [listing, reporting, scope, optingIn, reloader, access, install] as const;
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
