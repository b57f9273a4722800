import type { SelectionPolicy } from "../core/model/policy.ts";
import { keySetId, noSources, type Source, type SourceId, sourceId, type Sources } from "../core/model/source.ts";
import { missingFor, sharedIdOf } from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { picks, picksShared, type Rule } from "../core/selection/rules.ts";
import { sharedRulesOf, sourceQueryOf } from "../core/selection/source-query.ts";
import { toSource, valuesOf } from "../core/stamp/source.ts";
import type { Manifest } from "../repo/manifests/manifest.ts";
import { groupBy, unique } from "../util/lists.ts";
import { type Copies, type Location, LocationIndex } from "./nearest.ts";
import { sealedPatchKey, type SourceManifest, templateSourcesOf } from "./sources.ts";

/** The sources that one workload can see, and the manifests that they come from. */
export interface SourceView extends Sources {
  declared: Map<SourceId, SourceManifest>;
  /** For a Secret that is patched: the manifests that create it, and those that add keys to it. */
  parts: Map<SourceId, SourceManifest[]>;
  /** The operators' resources that write to a source, each with all that decides what it writes. */
  producers: Map<SourceId, (SourceManifest & { templates: unknown })[]>;
}

/** Where a workload is defined, and where else one of the same kind, namespace and name is. */
export interface WorkloadLocation {
  manifest: Location;
  copies: Copies;
}

interface NamespaceIndex {
  all: SourceManifest[];
  byId: Map<SourceId, SourceManifest[]>;
  byRule: Map<Rule, SourceManifest[]>;
  locations: Map<SourceId, Record<"all" | "whole" | "patches", LocationIndex<SourceManifest>>>;
}

/** The sources of a tree. They take the place of the snapshot that a pass reads from a cluster. */
export class Catalog {
  private readonly indexes = new Map<string, NamespaceIndex>();
  private readonly hashed = new Map<SourceManifest, Map<string, Source>>();
  private readonly policy: SelectionPolicy;

  constructor(declared: readonly SourceManifest[], policy: SelectionPolicy) {
    this.policy = policy;
    for (const [namespace, all] of groupBy(declared, ({ manifest }) => manifest.namespace)) {
      this.indexes.set(namespace, { all, byId: groupBy(all, idOf), byRule: new Map(), locations: new Map() });
    }
  }

  named(namespace: string, id: SourceId): SourceManifest[] {
    return this.indexes.get(namespace)?.byId.get(id) ?? [];
  }

  idsIn(namespace: string): SourceId[] {
    return [...(this.indexes.get(namespace)?.byId.keys() ?? [])];
  }

  namespaces(): string[] {
    return [...this.indexes.keys()];
  }

  /** The sources that any of `versions`, the old and new versions of one workload, may use. */
  view(location: WorkloadLocation, versions: ManagedWorkload[]): SourceView {
    const view: SourceView = { ...noSources(), declared: new Map(), parts: new Map(), producers: new Map() };
    const index = this.indexes.get(location.manifest.namespace);
    this.addShared(view, location, versions);
    if (!index) return view;

    const { named, openEnded } = sourceQueryOf(versions, this.policy.sourceKinds);
    for (const id of unique([...named.keys(), ...[...openEnded].flatMap((rule) => pickedBy(rule, index).map(idOf))])) {
      const { tied, parts } = nearest(index, id, location);
      const counted = parts.length > 0 ? parts : tied;
      const declared = oneOf(counted);
      if (!declared || !this.policy.sourceKinds.includes(declared.kind)) continue;
      const producers = counted.filter(({ form }) => form === "external");
      view.producers.set(
        id,
        producers.map((each) => ({ ...each, templates: templatesOf(each.manifest, index, location) })),
      );
      view.parts.set(id, parts);
      view.declared.set(id, declared);
      view.found.set(id, this.hash(declared, named.get(id) ?? []));
    }
    return view;
  }

  private addShared(view: SourceView, location: WorkloadLocation, versions: ManagedWorkload[]): void {
    const rules = sharedRulesOf(versions, this.policy.sourceKinds);
    if (rules.length === 0) return;
    view.shared = { sources: [], isSeen: () => true, hasFailed: false, isNarrowed: false };
    for (const [namespace, index] of this.indexes) {
      const isPicked = ({ kind, object: { metadata } }: SourceManifest): boolean =>
        rules.some((rule) => picksShared(rule, { ...metadata, kind, namespace }));
      for (const id of unique(index.all.filter(isPicked).map(idOf))) {
        const declared = oneOf(nearest(index, id, location).tied);
        if (!declared) continue;
        const source = { ...this.hash(declared, []), namespace };
        view.shared.sources.push(source);
        view.declared.set(sharedIdOf(source), declared);
      }
    }
  }

  private hash(declared: SourceManifest, keySets: readonly string[][]): Source {
    const known = this.hashed.get(declared) ?? new Map<string, Source>();
    const signature = keySets.map(keySetId).join(" ");
    const source = known.get(signature) ?? toSource(declared.kind, declared.object, keySets, this.policy);
    // Like a source that is out of a pass's scope, an external one is neither a dependency nor missing.
    source.hidden ||= declared.form === "external";
    this.hashed.set(declared, known.set(signature, source));
    return source;
  }
}

function idOf({ kind, object }: SourceManifest): SourceId {
  return sourceId(kind, object.metadata.name);
}

/** The manifests of a source that are closest to a workload. If a patch is among its cluster's, also all its parts. */
function nearest(
  index: NamespaceIndex,
  id: SourceId,
  { manifest, copies }: WorkloadLocation,
): Record<"tied" | "parts", SourceManifest[]> {
  const candidates = index.byId.get(id) ?? [];
  const isOurs = (source: SourceManifest): boolean => copies.mayUse(manifest, source.manifest);
  if (candidates.length <= 1) {
    const tied = candidates.filter(isOurs);
    return { tied, parts: tied.filter(({ patch }) => patch) };
  }
  if (!index.locations.has(id)) {
    // The annotation that allows patching may be on the Secret alone.
    const allowsPatches = candidates.some(
      ({ form, object }) => form === "plain" && object.metadata.annotations?.[sealedPatchKey] === "true",
    );
    const isPatch = (source: SourceManifest): boolean =>
      source.patch !== undefined || (allowsPatches && source.manifest.kind === "SealedSecret");
    const [whole, patches] = [candidates.filter((each) => !isPatch(each)), candidates.filter(isPatch)];
    index.locations.set(id, {
      all: new LocationIndex(candidates),
      whole: new LocationIndex(whole),
      patches: new LocationIndex(patches),
    });
  }
  const { all, whole, patches } = index.locations.get(id)!;
  const ours = patches.items.filter(isOurs);
  return {
    tied: all.closest(manifest, isOurs),
    parts: ours.length > 0 ? [...whole.closest(manifest, isOurs), ...ours] : [],
  };
}

/** The text of the templates that an ExternalSecret reads from other objects. */
function templatesOf(producer: Manifest, index: NamespaceIndex, location: WorkloadLocation): unknown[] {
  return templateSourcesOf(producer).flatMap(({ id, keys }) => {
    const source = oneOf(nearest(index, id, location).tied);
    const values = source && valuesOf(source.kind, source.object);
    return keys.map((key) => Buffer.from(values?.get(key) ?? "").toString());
  });
}

function pickedBy(rule: Rule, { all, byRule }: NamespaceIndex): SourceManifest[] {
  const picked =
    byRule.get(rule) ??
    all.filter(({ kind, object: { metadata } }) => picks(rule, { kind, name: metadata.name, labels: metadata.labels }));
  byRule.set(rule, picked);
  return picked;
}

/** The sources and keys that a pod requires and that nothing supplies. */
export function missingIn(
  managed: ManagedWorkload,
  view: SourceView,
  policy: SelectionPolicy,
): ReturnType<typeof missingFor> {
  return missingFor(managed, view, policy).filter(({ id, key }) => {
    const parts = view.parts.get(id) ?? [];
    // Kubernetes itself writes the keys of such a Secret.
    if (view.declared.get(id)?.object.type === "kubernetes.io/service-account-token") return false;
    if (key === undefined || parts.length === 0) return true;
    // If there are only patches, the Secret that they patch is outside the repository, and may have any key.
    return parts.some(({ patch }) => !patch) && !parts.some((part) => maySupply(part, key));
  });
}

/** The keys that a pod requires of an operator's Secret, and that the operator's resource does not list. */
export function unlistedIn({ references }: ManagedWorkload, view: SourceView): { id: SourceId; key: string }[] {
  return references.flatMap(({ id, required }) => {
    const producers = view.declared.get(id)?.form === "external" ? (view.producers.get(id) ?? []) : [];
    if (!required || producers.every(({ patch }) => patch)) return [];
    return required.keys.filter((key) => !producers.some((each) => maySupply(each, key))).map((key) => ({ id, key }));
  });
}

export function maySupply({ kind, form, object, keys }: SourceManifest, key: string): boolean {
  return form === "external" ? (keys?.includes(key) ?? true) : valuesOf(kind, object).has(key);
}

/** Where several are equally near, all count. One that can be read is preferred to an operator's resource. */
function oneOf(tied: SourceManifest[]): SourceManifest | undefined {
  const readable = tied.filter(({ form }) => form !== "external");
  return readable.length > 1 ? combined(readable) : (readable[0] ?? tied[0]);
}

/** One source that changes when any of them does. Equal copies give the digest of one. */
function combined(sources: SourceManifest[]): SourceManifest {
  const { kind, object, manifest } = sources[0]!;
  const entries = sources.flatMap((source) => [...valuesOf(kind, source.object)]);
  const values = [...groupBy(entries, ([key]) => key)].map(([key, same]) => {
    const distinct = unique(same.map(([, value]) => Buffer.from(value).toString("hex"))).sort();
    return [key, Buffer.from(distinct.join("00"), "hex").toString("base64")] as const;
  });
  const form = sources.some((source) => source.form === "plain") ? "plain" : "encrypted";
  const field = kind === "Secret" ? "data" : "binaryData";
  const joined = { metadata: object.metadata, [field]: Object.fromEntries(values) };
  return { kind, form, manifest, object: joined, isCombined: true };
}
