import { own, type Resource } from "./objects.ts";
import { type SourceId, sourceId, splitSourceId } from "./source.ts";

// A version is an immutable copy of a source, and a pin binds one revision of a workload to the versions that it runs.
// A MutatingAdmissionPolicy reads a namespace's pins from its PinTable. docs/pins.md has the design.

export const pinTables: Resource = { apiVersion: "restamp.io/v1", plural: "pintables" };
export const pinTableName = "restamp";
/** The name of the policy and of its binding. */
export const pinPolicyName = "restamp-pins";

/** The one label of a version. It has none of its source's, so that nothing prunes, replicates or loads it twice. */
export const versionLabel = "restamp.io/version";
export const withoutVersions = `!${versionLabel}`;

export const versionInfix = "-restamp-";
export const versionHashLength = 10;
const versionName = new RegExp(`^(.+)${versionInfix}[0-9a-f]{${versionHashLength}}$`);

/** The name of the source that this is a version of, if it is one. */
export function sourceOfVersion(name: string | undefined): string | undefined {
  return name?.includes(versionInfix) ? versionName.exec(name)?.[1] : undefined;
}

export interface Pin {
  /** The version's name. */
  version: string;
  /** The digest of the keys that the revision uses. A Secret's begins with the id of Restamp's key. */
  digest: string;
  since: number;
  /** What gave the workload this content. `deploy` stands for anything but Restamp. */
  by: "restart" | "rollback" | "deploy";
}

export type Pins = Record<SourceId, Pin>;

export interface PinnedWorkload {
  uid: string;
  /** The state namespace of the install that keeps this entry. */
  install: string;
  /** By the key under which the policy finds a pod's revision. */
  revisions: Record<string, Pins>;
  /** The key of the pins that a new pod gets. */
  newest?: string;
  newestSince?: number;
  /** For a CronJob, which has no revisions: the fingerprint of the template that its pins are for. */
  template?: string;
  /** A revision's name is not known until its controller has made it, so at first its key is the restart's token. */
  next?: { key: string; count: number; template: string };
  /** Stands for the workload as it was when its pins were last found complete. While it is the same, no pod is read. */
  settled?: string;
}

export interface VersionRecord {
  name: string;
  /** When it was last the source's content. */
  at: number;
  /** The keys in which it differs from the one before, where that is known. */
  changed?: string[];
  writer?: string;
  /** Absent while it is unproven. */
  verdict?: "good" | "halted";
  /** Since when nothing has been pinned to it. */
  unusedSince?: number;
}

/** One namespace's pins, by `Kind/name`, and its versions, oldest first. */
export interface PinTable {
  workloads: Record<string, PinnedWorkload>;
  sources: Record<SourceId, VersionRecord[]>;
  /** The ServiceAccount that keeps it. Once that may no longer update it, the policy ignores it. */
  keeper?: string;
}

export const emptyPinTable: PinTable = { workloads: {}, sources: {} };

export function currentPins(entry: PinnedWorkload | undefined): Pins {
  return own(entry?.revisions, entry?.newest ?? "") ?? {};
}

/** How a version is named among those of both kinds. */
export function versionId(source: SourceId, name: string): SourceId {
  return sourceId(splitSourceId(source).kind, name);
}
