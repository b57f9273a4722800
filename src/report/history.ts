import type { ComparedRestart } from "../core/history/comparison.ts";
import type { HistoryEntry } from "../core/history/entries.ts";
import { describeKeys, phraseFor } from "../core/model/change.ts";
import { own } from "../core/model/objects.ts";
import type { ChangeRecord } from "../core/stamp/schema.ts";
import { quoteWhole } from "../util/errors.ts";
import { abridged, isoTime } from "../util/text.ts";
import type { Layout } from "./layout.ts";
import { formatTable } from "./table.ts";

/** The fields of an entry in `--output json`. */
export function historyFields(entry: HistoryEntry): object {
  const { type, at, namespace = null, workload = null, changes = [], via = null, until } = entry;
  return {
    type,
    at: isoTime(at),
    namespace,
    workload,
    changes: changes.map(changeFields),
    strategy: via,
    ended: endOf(entry) ?? null,
    detail: entry.detail ?? null,
    by: entry.by ?? null,
    until: until === undefined ? null : isoTime(until),
  };
}

export function changeFields({ source, how, added = [], changed = [], removed = [], by }: ChangeRecord): object {
  return { source, how, added, changed, removed, by: by ?? null };
}

/** Such as `ConfigMap/app changed (port; added host), written by kubectl-edit`. */
export function describeRecords(changes: ChangeRecord[]): string {
  const describe = ({ source, how, added, changed, removed, by }: ChangeRecord): string => {
    const keys = [
      changed && abridged(changed, 5),
      added && `added ${abridged(added, 5)}`,
      removed && `removed ${abridged(removed, 5)}`,
    ].filter(Boolean);
    return `${source} ${phraseFor(how)}${keys.length > 0 ? ` (${keys.join("; ")})` : ""}${by ? `, written by ${by}` : ""}`;
  };
  return changes.map(describe).join("; ") || "its sources changed";
}

const verbs: Record<string, string> = {
  "start-job": "ran a Job",
  recreate: "ran a Job",
  webhook: "notified",
  git: "committed",
  signal: "reloaded",
  http: "reloaded",
};

export function verbFor(strategy: string | undefined): string {
  return own(verbs, strategy ?? "") ?? "restarted";
}

/** Restamp's part is complete once a Job is created. It does not follow the Job, so it cannot say how that ended. */
export function endOf({ via, ended }: Pick<HistoryEntry, "via" | "ended">): string | undefined {
  return ended === "completed" && (via === "start-job" || via === "recreate") ? "started" : ended;
}

export function describeEnd(entry: Pick<HistoryEntry, "via" | "ended" | "detail">): string {
  return entry.ended === "failed" ? `failed: ${entry.detail}` : (endOf(entry) ?? "in progress");
}

function cellsOf(entry: HistoryEntry): [event: string, details: string] {
  const { type, changes = [], via, detail, until, by } = entry;
  const sources = abridged(
    changes.map(({ source, changed }) => (changed ? describeKeys({ id: source, keys: changed }) : source)),
  );
  const signed = by ? `, by ${by}` : "";
  switch (type) {
    case "restart":
      return [verbFor(via), `${describeRecords(changes)}; ${describeEnd(entry)}`];
    case "shadow":
      return ["would restart", describeRecords(changes)];
    case "reloader":
      return ["Reloader restarted", ""];
    case "halt":
      return ["halted", `${sources}: ${detail}`];
    case "halt-ended":
      return ["halt ended", sources];
    case "resume":
      return ["resumed", sources + signed];
    case "freeze":
      return ["frozen", `${quoteWhole(detail ?? "")}${until === undefined ? "" : ` until ${isoTime(until)}`}${signed}`];
    case "unfreeze":
      return ["unfrozen", by ? `by ${by}` : ""];
    case "approval":
      return ["approved", sources + signed];
    default:
      return [type, detail ?? ""];
  }
}

function placeCells({ at, namespace = "(all)", workload = "-" }: HistoryEntry): string[] {
  return [isoTime(at), namespace, workload];
}

export function historyText(entries: HistoryEntry[], layout: Layout): string {
  if (entries.length === 0) return "The history has no such entry\n";
  const rows = entries.map((entry) => [...placeCells(entry), ...cellsOf(entry)]);
  return formatTable(["WHEN", "NAMESPACE", "WORKLOAD", "EVENT", "DETAILS"], rows, layout);
}

const verdicts: Record<ComparedRestart["verdict"], string> = {
  agreed: "both would restart",
  needless: "Reloader restarted it, and Restamp saw no need",
  missed: "Reloader did not restart it",
  pending: "too recent to tell",
  unknown: "Reloader leaves no mark on this kind",
};

export function countsOf(compared: ComparedRestart[]): Record<string, number> {
  return Object.fromEntries(
    Object.keys(verdicts).map((name) => [name, compared.filter(({ verdict }) => verdict === name).length]),
  );
}

export function comparisonText(compared: ComparedRestart[], layout: Layout): string {
  if (compared.length === 0) return "Nothing to compare yet. Entries come from restamp run --shadow\n";
  const rows = compared.map(({ verdict, entry }) => [
    ...placeCells(entry),
    verdict,
    entry.changes ? `${verdicts[verdict]}: ${describeRecords(entry.changes)}` : verdicts[verdict],
  ]);
  const counts = Object.entries(countsOf(compared)).flatMap(([name, count]) => (count > 0 ? `${count} ${name}` : []));
  return `${formatTable(["WHEN", "NAMESPACE", "WORKLOAD", "VERDICT", "DETAILS"], rows, layout)}\n${counts.join(", ")}\n`;
}
