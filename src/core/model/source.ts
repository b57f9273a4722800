import { highest, unique } from "../../util/lists.ts";
import type { NamespaceSet } from "./namespaces.ts";
import type { CentralAnnotations, Resource, Strings } from "./objects.ts";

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

/** The kinds of source, with the other words that kubectl takes for them. */
export const namedSourceKinds = sourceKindNames.map((name) => ({
  name,
  shortName: name === "ConfigMap" ? "cm" : undefined,
  resource: sourceKinds[name],
}));

/** `ConfigMap/app` in the workload's own namespace, and `ConfigMap/team-a/app` in another. */
export type SourceId = string;

export function sourceId(kind: SourceKind, name: string, otherNamespace?: string): SourceId {
  // `join` makes one flat string. A template would keep its parts as well, for every source of a large fleet.
  return (otherNamespace ? [kind, otherNamespace, name] : [kind, name]).join("/");
}

export function splitSourceId(id: SourceId): { kind: SourceKind; name: string; namespace?: string } {
  const [first, last] = [id.indexOf("/"), id.lastIndexOf("/")];
  const namespace = last > first ? id.slice(first + 1, last) : undefined;
  return { kind: id.slice(0, first) as SourceKind, name: id.slice(last + 1), namespace };
}

export function isSharedId(id: SourceId): boolean {
  return id.indexOf("/") !== id.lastIndexOf("/");
}

/** The id that the source has in its own namespace, and that its copies have in theirs. */
export function localId(id: SourceId): SourceId {
  const { kind, name } = splitSourceId(id);
  return sourceId(kind, name);
}

/** A write, as far as `managedFields` tells. */
export interface Write {
  at: number;
  /** Set when a single field manager wrote in that second. */
  by?: string;
}

export function latestOf(writes: Write[]): Write | undefined {
  if (writes.length === 0) return undefined;
  const at = highest(
    writes.map((write) => write.at),
    0,
  );
  const managers = unique(writes.filter((write) => write.at === at).map(({ by }) => by));
  return { at, by: managers.length === 1 ? managers[0] : undefined };
}

/** Some or all of a source's keys, with their values hashed away. */
export interface Content {
  /** Unkeyed, so that copies can be compared. For a Secret it must never leave memory. */
  fingerprint: string;
  written?: Write;
  /** Whoever made that write also owns labels or annotations, so it may have been to those alone. */
  mayBeMetadata?: boolean;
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
  allowsEmpty?: boolean;
  skipsValidation?: boolean;
  /** It is a Secret of the type kubernetes.io/tls. */
  isTls?: boolean;
  /** `restamp.io/pin`. A ConfigMap is pinned unless it says no, and a Secret only if it says yes. */
  pin?: boolean;
  /** The other namespaces whose workloads may depend on it. */
  sharedWith?: NamespaceSet;
  /** The last write by whoever gave that consent. Absent where a central rule gives it. */
  sharedAt?: number;
  /** The rule and the line behind each annotation that it has from a central rule. */
  central?: CentralAnnotations;
  /** Warnings about its annotations. */
  mistakes?: string[];
  /** A hash of the annotations that count as content, if it has any. */
  annotationsHash?: string;

  immutable?: boolean;
  /** When the certificate under each key expires, if it holds any. */
  expiries?: ReadonlyMap<string, number>;
  resourceVersion?: string;
  keys: string[];
  /** The field manager of each key, in the order of `keys`. Absent when the source has only one manager. */
  writers?: (string | undefined)[];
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
  shared?: SharedSources;
}

/** What was read for the rules that reach into other namespaces. One of these serves a whole pass. */
export interface SharedSources {
  /** Those that such a rule picks, whether or not they consent. */
  sources: Source[];
  /** Where this is false, nothing is known of the namespace's sources. */
  isSeen(namespace: string): boolean;
  /** A read failed. */
  hasFailed: boolean;
  /** The pass was given a list of namespaces. */
  isNarrowed: boolean;
}

/** The source is in a namespace that this pass could not see. That does not make it deleted. */
export function isUnseen(id: SourceId, sources: Sources | undefined): boolean {
  return sources?.shared !== undefined && isSharedId(id) && !sources.shared.isSeen(splitSourceId(id).namespace!);
}

export function noSources(): Sources {
  return { found: new Map(), unreadable: new Map() };
}

export function isPossibleName(name: string): boolean {
  return /^[a-z0-9][-a-z0-9.]{0,252}$/.test(name);
}

export interface Requirement {
  readonly keys: readonly string[];
  readonly containers: readonly string[];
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
  /** Where `subPath` shows the pod fewer keys than that: those that it can see. */
  visible?: string[];
  /** Set when no container of the template mounts it: its volumes, which an injected container may mount. */
  unmounted?: string[];
  /** Set when the pod cannot start without the source: the keys that must be in it, and the containers that wait. */
  required?: Requirement;
}
