import type { Outcome, Verdict } from "../core/model/outcome.ts";
import type { SourceId } from "../core/model/source.ts";
import type { Manifest, Unread } from "../repo/manifests/manifest.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import type { Inventory } from "./inventory.ts";
import type { Unrendered } from "./unrendered.ts";

/** An outcome for a workload in a file. */
export interface ManifestOutcome extends Outcome {
  path: string;
  /** The names of the changed keys, by source. */
  keys?: Record<SourceId, string[]>;
  /** Sources that it depends on, and whose content only a cluster pass can see. */
  leftToCluster?: SourceId[];
}

/** Something that may hold opted-in workloads, and that was not looked into. */
export interface NotAnalysed {
  path: string;
  kind?: string;
  namespace?: string;
  name?: string;
  reason: string;
  /** Set if it should have been readable. */
  error?: "broken" | "failed";
  /** The changed sources that it names, for which it will probably restart. */
  changed?: SourceId[];
}

/** Messages that go to the log, not the report. */
export interface Notes {
  warnings: string[];
  notes: string[];
}

/** What `diff` and `stamp` found. */
export interface Findings extends Notes {
  workloads: ManifestOutcome[];
  notAnalysed: NotAnalysed[];
}

export function notesOn({ warnings, skipped }: Inventory): Notes {
  const notes = [...groupBy(skipped, ({ reason }) => reason)].map(
    ([reason, files]) => `skipped as ${reason}: ${abridged(files.map(({ where }) => where))}`,
  );
  return { warnings: unique(warnings), notes };
}

export function outcomeAt({ kind, namespace, name, where }: Manifest, verdict: Verdict): ManifestOutcome {
  return { kind, namespace, name, path: where, ...verdict };
}

export function fromUnread({ where, state, reason }: Unread): NotAnalysed {
  return { path: where, reason, error: state === "left" ? undefined : state };
}

export function fromUnrendered({ where, reason, manifest, namespace }: Unrendered): NotAnalysed {
  return { path: where, kind: manifest?.kind, namespace, name: manifest?.name, reason };
}

/** If nothing could be analysed, a report with no restart does not mean that nothing restarts. */
export function nothingAnalysed({ workloads, notAnalysed }: Findings): boolean {
  return workloads.length === 0 && notAnalysed.length > 0;
}
