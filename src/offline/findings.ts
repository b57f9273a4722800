import type { Outcome, Verdict } from "../core/model/outcome.ts";
import type { SourceId } from "../core/model/source.ts";
import type { Deployer, Manifest, Unread } from "../repo/manifests/manifest.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import type { Inventory } from "./inventory.ts";
import type { Unrendered } from "./unrendered.ts";

/** Set for what Flux or Argo CD deploys. */
interface DeployedBy {
  cluster?: string;
  application?: string;
}

export type KeyChanges = Record<"added" | "changed" | "removed", string[]>;

/** The cause of an `invalid` outcome whose `after` names no workload. */
export const danglingAfter = "dangling-after";

export const noObjects = "found no Kubernetes objects";

/** An outcome for a workload in a file. */
export interface ManifestOutcome extends Outcome, DeployedBy {
  path: string;
  /** The names of the changed keys, by source. */
  keys?: Record<SourceId, string[]>;
  keyChanges?: Record<SourceId, KeyChanges>;
  /** What a reviewer should look at, whatever the outcome. */
  warnings?: string[];
  /** Sources that it depends on, and whose content only a cluster pass can see. */
  leftToCluster?: SourceId[];
}

/** Something that may hold opted-in workloads, and that was not looked into. */
export interface NotAnalysed extends DeployedBy {
  path: string;
  kind?: string;
  namespace?: string;
  name?: string;
  reason: string;
  /** Set if it should have been readable. */
  error?: "broken" | "failed";
  /** The changed sources that it names, for which it will probably restart. */
  changed?: SourceId[];
  /** The change alters its own inputs, or possibly something that it uses. */
  touched?: "directly" | "possibly";
  /** It has an error before the change too, so the change is not blamed for it. */
  alreadyBroken?: boolean;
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
  /** The number of builds that `diff` did not render, because the change cannot affect them. */
  unreached?: number;
}

export function notesOn({ warnings, skipped }: Inventory): Notes {
  const notes = [...groupBy(skipped, ({ reason }) => reason)].map(
    ([reason, files]) => `skipped as ${reason}: ${abridged(files.map(({ where }) => where))}`,
  );
  return { warnings: unique(warnings), notes };
}

export function outcomeAt({ kind, namespace, name, where, deployer }: Manifest, verdict: Verdict): ManifestOutcome {
  return { kind, namespace, name, path: where, ...deployedBy(deployer), ...verdict };
}

export function deployedBy(deployer: Deployer | undefined): DeployedBy {
  return deployer ? { cluster: deployer.cluster, application: deployer.application } : {};
}

export function fromUnread({ where, state, reason }: Unread): NotAnalysed {
  return { path: where, reason, error: state === "left" ? undefined : state };
}

export function fromUnrendered({ where, reason, manifest, namespace }: Unrendered): NotAnalysed {
  return {
    path: where,
    kind: manifest?.kind,
    namespace,
    name: manifest?.name,
    ...deployedBy(manifest?.deployer),
    reason,
  };
}

/** If nothing could be analysed, a report with no restart does not mean that nothing restarts. */
export function nothingAnalysed({ workloads, notAnalysed, unreached }: Findings): boolean {
  return workloads.length === 0 && !unreached && notAnalysed.some(({ alreadyBroken }) => !alreadyBroken);
}
