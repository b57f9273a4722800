import { dirname, sep } from "node:path";
import type { SelectionPolicy } from "../core/model/policy.ts";
import { keySetId, noSources, type Source, type SourceId, sourceId, type Sources } from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { picks, type Rule } from "../core/selection/rules.ts";
import { sourceQueryOf } from "../core/selection/source-query.ts";
import { toSource, valuesOf } from "../core/stamp/source.ts";
import type { Manifest, Origin } from "../repo/manifests/manifest.ts";
import { groupBy, highest, unique } from "../util/lists.ts";
import type { SourceManifest } from "./sources.ts";

/** The sources that one workload can see, and the manifests that they come from. */
export interface SourceView extends Sources {
  declared: Map<SourceId, SourceManifest>;
}

/** Where a workload is defined, and where else one of the same kind, namespace and name is. */
export interface WorkloadLocation {
  manifest: Location;
  duplicates: readonly Location[];
}

type Location = Pick<Manifest, "where" | "namespace"> & { origin: Pick<Origin, "type"> };

interface NamespaceIndex {
  all: SourceManifest[];
  byId: Map<SourceId, SourceManifest[]>;
  byRule: Map<Rule, SourceManifest[]>;
}

/** The sources of a tree. They take the place of the snapshot that a pass reads from a cluster. */
export class Catalog {
  private readonly indexes = new Map<string, NamespaceIndex>();
  private readonly hashed = new Map<SourceManifest, Map<string, Source>>();
  private readonly policy: SelectionPolicy;

  constructor(declared: readonly SourceManifest[], policy: SelectionPolicy) {
    this.policy = policy;
    const inScope = declared.filter(({ kind }) => policy.sourceKinds.includes(kind));
    for (const [namespace, all] of groupBy(inScope, ({ manifest }) => manifest.namespace)) {
      this.indexes.set(namespace, { all, byId: groupBy(all, idOf), byRule: new Map() });
    }
  }

  named(namespace: string, id: SourceId): SourceManifest[] {
    return this.indexes.get(namespace)?.byId.get(id) ?? [];
  }

  namespaces(): string[] {
    return [...this.indexes.keys()];
  }

  /** The sources that any of `versions`, the old and new versions of one workload, may use. */
  view(location: WorkloadLocation, versions: ManagedWorkload[]): SourceView {
    const view: SourceView = { ...noSources(), declared: new Map() };
    const index = this.indexes.get(location.manifest.namespace);
    if (!index) return view;

    const { named, openEnded } = sourceQueryOf(versions, this.policy.sourceKinds);
    for (const id of unique([...named.keys(), ...[...openEnded].flatMap((rule) => pickedBy(rule, index).map(idOf))])) {
      const declared = nearest(index.byId.get(id) ?? [], location);
      if (!declared) continue;
      view.declared.set(id, declared);
      view.found.set(id, this.hash(declared, named.get(id) ?? []));
    }
    return view;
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

function pickedBy(rule: Rule, { all, byRule }: NamespaceIndex): SourceManifest[] {
  const picked =
    byRule.get(rule) ??
    all.filter(({ kind, object: { metadata } }) => picks(rule, { kind, name: metadata.name, labels: metadata.labels }));
  byRule.set(rule, picked);
  return picked;
}

/**
 * A repository may hold several clusters, each with a `shop/web` and a `shop/config`. A source that lies closer to a
 * duplicate of the workload belongs to the duplicate's cluster. Of the rest the closest wins, and in a tie all count.
 */
function nearest(candidates: SourceManifest[], { manifest, duplicates }: WorkloadLocation): SourceManifest | undefined {
  if (candidates.length <= 1 && duplicates.length === 0) return candidates[0];
  const ours = candidates.filter((source) =>
    duplicates.every(
      (other) => Math.ceil(closeness(source.manifest, other)) <= Math.ceil(closeness(source.manifest, manifest)),
    ),
  );
  const best = highest(
    ours.map((source) => closeness(source.manifest, manifest)),
    0,
  );
  const tied = ours.filter((source) => closeness(source.manifest, manifest) === best);
  const readable = tied.filter(({ form }) => form !== "external");
  return readable.length > 1 ? combined(readable) : (readable[0] ?? tied[0]);
}

/** The number of folder names that two paths share, minus a thousandth for each name that only one has. */
function closeness(a: Location, b: Location): number {
  if (a.where === b.where) return Infinity;
  const [ours, theirs] = [foldersOf(a), foldersOf(b)];
  const shared = ours.filter((name) => theirs.includes(name)).length;
  return shared - (ours.length + theirs.length - 2 * shared) / 1000;
}

function foldersOf({ where, origin }: Location): string[] {
  return unique((origin.type === "file" ? dirname(where) : where).split(sep));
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
  return { kind, form, manifest, object: { metadata: object.metadata, [field]: Object.fromEntries(values) } };
}
