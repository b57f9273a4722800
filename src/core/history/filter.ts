import { localId, type SourceId } from "../model/source.ts";
import { sourceNamespaceOf } from "../pacing/halts.ts";
import type { HistoryEntry } from "./entries.ts";

export interface HistoryFilter {
  includes: (namespace: string) => boolean;
  /** As `Kind/name`. */
  workloads?: string[];
  source?: SourceId;
  since?: number;
}

/** The entries that the filter asks for, newest first. A freeze bears on every workload and source under it. */
export function filterHistory(entries: HistoryEntry[], filter: HistoryFilter): HistoryEntry[] {
  const { includes, workloads, source, since = 0 } = filter;
  const concerns = ({ namespace, workload, changes }: HistoryEntry): boolean => {
    if (!changes && !workload) return namespace === undefined || includes(namespace);
    if (workloads && workload && !workloads.includes(workload)) return false;
    if (!source) return includes(namespace!);
    return (changes ?? []).some(
      (change) =>
        localId(change.source) === localId(source) &&
        (includes(namespace!) || includes(sourceNamespaceOf({ source: change.source, namespace: namespace! }))),
    );
  };
  return withSuperseded(entries)
    .filter((entry) => entry.at >= since && concerns(entry))
    .reverse();
}

/** A restart that never ended, and that another has followed, was replaced by that one. */
function withSuperseded(entries: HistoryEntry[]): HistoryEntry[] {
  const pathOf = ({ namespace, workload }: HistoryEntry): string => `${namespace}/${workload}`;
  const latest = new Map(entries.filter(({ type }) => type === "restart").map((entry) => [pathOf(entry), entry]));
  return entries.map((entry) =>
    entry.type === "restart" && !entry.ended && latest.get(pathOf(entry)) !== entry
      ? { ...entry, ended: "superseded" }
      : entry,
  );
}
