import type { Resource, Strings } from "./objects.ts";

export const sourceKinds = {
  ConfigMap: { apiVersion: "v1", plural: "configmaps" },
  Secret: { apiVersion: "v1", plural: "secrets" },
  SecretProviderClass: { apiVersion: "secrets-store.csi.x-k8s.io/v1", plural: "secretproviderclasses" },
} as const satisfies Record<string, Resource>;

export const providerClass = "SecretProviderClass";
/** The CSI driver's report of what one pod has mounted. A rotation shows here, and not in the class. */
export const mountReports: Resource = { ...sourceKinds[providerClass], plural: "secretproviderclasspodstatuses" };

export type SourceKind = keyof typeof sourceKinds;
export const sourceKindNames = Object.keys(sourceKinds) as SourceKind[];

/** Its digests are keyed. A provider's versions count too, since some are hashes of the values. */
export function isConfidential(kind: SourceKind): boolean {
  return kind !== "ConfigMap";
}

/** `ConfigMap/app`. It is unique within a namespace, which is as far as a workload can see. */
export type SourceId = string;

export function sourceId(kind: SourceKind, name: string): SourceId {
  return `${kind}/${name}`;
}

export function splitSourceId(id: SourceId): { kind: SourceKind; name: string } {
  const slash = id.indexOf("/");
  return { kind: id.slice(0, slash) as SourceKind, name: id.slice(slash + 1) };
}

/** A write, as far as `managedFields` tells. */
export interface Write {
  at: number;
  /** Set when a single field manager wrote in that second. */
  by?: string;
}

/** Some or all of a source's keys, with their values hashed away. */
export interface Content {
  /** Unkeyed, so that copies can be compared. For a Secret it must never leave memory. */
  fingerprint: string;
  written?: Write;
}

export interface Source {
  kind: SourceKind;
  namespace: string;
  name: string;
  uid: string;
  createdAt: number;
  labels?: Strings;
  /** The Argo CD tracking id, if it has one. */
  trackingId?: string;
  /** Out of this pass's scope: neither a dependency nor missing. */
  hidden: boolean;
  ignored: boolean;
  matched: boolean;
  urgent: boolean;
  immutable?: boolean;
  keys: string[];
  /** A hash of each value, joined in the order of `keys`. Unkeyed, so for a Secret it must never leave memory. */
  valueHashes?: string;
  whole: Content;
  /** The content of each narrower set of keys that some workload uses, by `keySetId`. */
  parts?: Map<string, Content>;
  /** The last write to any field. */
  touched?: Write;
  /** For a source that each pod reports on by itself. */
  reported?: {
    /** Sorts later for a more recent report. */
    order: string;
    /** The content came from a rotation in a running pod, and not from a pod's first report. */
    rotated: boolean;
    /** The pods that have had this content from their start. */
    startedWith: ReadonlySet<string>;
  };
}

/** `keys` is sorted, and no key holds a comma. */
export function keySetId(keys: readonly string[]): string {
  return keys.join(",");
}

/** `undefined` stands for all keys. */
export function contentOf(source: Source, keys: readonly string[] | undefined): Content {
  const content = keys ? source.parts?.get(keySetId(keys)) : source.whole;
  if (!content) throw new Error(`${sourceId(source.kind, source.name)} was not hashed over the keys in use`);
  return content;
}

/** What was read of one namespace. A source that is neither found nor unreadable does not exist. */
export interface Sources {
  found: Map<SourceId, Source>;
  /** Why a read failed, by source or, when it was a list, by kind. */
  unreadable: Map<string, string>;
}

export function noSources(): Sources {
  return { found: new Map(), unreadable: new Map() };
}

export function isPossibleName(name: string): boolean {
  return /^[a-z0-9][-a-z0-9.]{0,252}$/.test(name);
}

/** All that a pod spec says about one source. */
export interface Reference {
  id: SourceId;
  kind: SourceKind;
  name: string;
  /** False for storage credentials, which the kubelet reads and the program does not. */
  consumed: boolean;
  /** The keys in use, sorted. `undefined` stands for all. */
  keys?: string[];
  /** Set when the pod cannot start without the source: the keys that must be in it, and the containers that wait. */
  required?: { keys: string[]; containers: string[] };
}
