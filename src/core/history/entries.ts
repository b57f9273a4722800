import * as v from "valibot";
import { describeFailure } from "../model/causes.ts";
import { refOf, type Workload } from "../model/workload.ts";
import type { Approval } from "../pacing/approval.ts";
import type { Freeze } from "../pacing/freeze.ts";
import { type Halt, type HaltReport, reportsOf } from "../pacing/halts.ts";
import { changeRecord, type LastRestart } from "../stamp/schema.ts";
import type { Stamp } from "../stamp/state.ts";

// docs/stamp-format.md describes what is stored.

const text = (longest: number): v.OptionalSchema<v.GenericSchema<string>, undefined> =>
  v.optional(v.pipe(v.string(), v.maxLength(longest)));
export const storedTime = v.pipe(v.number(), v.minValue(0), v.maxValue(8.64e15));

export const historyEntry = v.looseObject({
  /** `restart`, `halt`, `halt-ended`, `resume`, `freeze`, `unfreeze`, `approval`, `shadow` or `reloader`. */
  type: v.string(),
  at: storedTime,
  namespace: text(63),
  workload: text(320),
  changes: v.optional(v.array(changeRecord)),
  /** The strategy of a restart. */
  via: text(64),
  ended: text(64),
  /** How it failed, or the reason for a freeze. */
  detail: text(1000),
  /** The person who gave the command. */
  by: text(256),
  until: v.optional(storedTime),
  /** For a shadow entry: when its config changed. */
  changedAt: v.optional(storedTime),
});

export type HistoryEntry = v.InferOutput<typeof historyEntry>;

export interface StoredHistory {
  /** Oldest first. */
  entries: HistoryEntry[];
  /** Entries up to this time have been dropped for lack of room. */
  droppedUntil?: number;
}

export const mostEntries = 1000;
const roomForEntries = 300_000;
const mostChanges = 20;

/** Adds entries, or completes those that are there. Adding the same ones again changes nothing. */
export function withEntries({ entries, droppedUntil }: StoredHistory, added: HistoryEntry[]): StoredHistory {
  const byId = new Map(entries.map((entry) => [identityOf(entry), entry]));
  for (const entry of added.filter(({ at }) => at > (droppedUntil ?? 0))) {
    const earlier = byId.get(identityOf(entry));
    // A rollback brings back a stamp from before the restart ended.
    if (!earlier || entry.ended) byId.set(identityOf(entry), entry);
  }
  return { entries: [...byId.values()].sort((a, b) => a.at - b.at), droppedUntil };
}

export function withinBounds({ entries, droppedUntil }: StoredHistory): StoredHistory {
  let room = roomForEntries;
  const last = entries.findLastIndex(
    (entry, index) => entries.length - index > mostEntries || (room -= JSON.stringify(entry).length) < 0,
  );
  return last < 0 ? { entries, droppedUntil } : { entries: entries.slice(last + 1), droppedUntil: entries[last]!.at };
}

function identityOf({ type, namespace, workload, at, changedAt, changes }: HistoryEntry): string {
  // Two shadow replicas see one change at different moments.
  return [type, namespace, workload, changedAt ?? at, changes?.map(({ source }) => source)].join(" ");
}

/**
 * The time of an event that ends or replaces others. Each process knows the API server's time only to within a second,
 * so by its own clock it could come before them.
 */
export function timeAfter(earlier: { at: number }[], now: number): number {
  return Math.max(now, ...earlier.map(({ at }) => at + 1));
}

export function restartEntry(workload: Workload, { at, via, changes, ended, detail }: LastRestart): HistoryEntry {
  const about = {
    at,
    namespace: workload.namespace,
    workload: refOf(workload),
    changes: changes.slice(0, mostChanges),
  };
  return { type: "restart", ...about, via, ended, detail };
}

/** The restarts that a workload's stamp told of before a write and after it, if the write began or ended one. */
export function restartEntries(
  workload: Workload,
  before: Stamp | undefined,
  after: Stamp | undefined,
): HistoryEntry[] {
  const [earlier, later] = [before?.last, after?.last];
  if (earlier?.at === later?.at && earlier?.ended === later?.ended) return [];
  return [earlier, later].flatMap((each) => (each ? restartEntry(workload, each) : []));
}

export function haltEntries(halt: Halt): HistoryEntry[] {
  const { liftedAt, liftedBy } = halt;
  const began = reportsOf([{ ...halt, correctedAt: undefined, liftedAt: undefined }]);
  return [
    ...began.map(haltEntry),
    ...(liftedAt === undefined
      ? []
      : began.map((each) => ({ type: "resume", at: liftedAt, ...aboutHalt(each), by: liftedBy }))),
  ];
}

/** The entries for the halts that began or ended between two states. Those that were lifted have theirs from `resume`. */
export function haltChanges(before: Halt[], after: Halt[], now: number): HistoryEntry[] {
  const idOf = ({ namespace, workload, source }: HaltReport): string => `${namespace} ${workload} ${source}`;
  const [then, present] = [reportsOf(before), reportsOf(after)];
  const known = new Set(then.map((each) => `${idOf(each)} ${each.at}`));
  const going = new Set(reportsOf(after.map((halt) => ({ ...halt, liftedAt: undefined }))).map(idOf));
  const ended = then.filter((each) => !going.has(idOf(each)));
  // The start of one that has ended goes in again, in case the pass that began it was killed.
  const began = [...present.filter((each) => !known.has(`${idOf(each)} ${each.at}`)), ...ended];
  return [
    ...began.map(haltEntry),
    ...ended.map((each) => ({ type: "halt-ended", at: timeAfter([each], now), ...aboutHalt(each) })),
  ];
}

function haltEntry(report: HaltReport): HistoryEntry {
  return { type: "halt", at: report.at, ...aboutHalt(report), detail: describeFailure(report) };
}

function aboutHalt({
  namespace,
  workload,
  source,
  keys,
}: HaltReport): Pick<HistoryEntry, "namespace" | "workload" | "changes"> {
  return { namespace, workload, changes: [{ source, how: "edited", changed: keys }] };
}

export function freezeEntry({ at, namespace, reason, until, by }: Freeze): HistoryEntry {
  return { type: "freeze", at, namespace, detail: reason, until, by };
}

export function approvalEntry({ at, namespace, workload, sources, by }: Approval): HistoryEntry {
  return {
    type: "approval",
    at,
    namespace,
    workload,
    changes: sources.map((source) => ({ source, how: "edited" })),
    by,
  };
}
