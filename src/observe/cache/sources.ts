import { historyConfigMapName, keySecretName, stateConfigMapName } from "../../core/model/names.ts";
import { type ObjectMeta, own } from "../../core/model/objects.ts";
import { versionLabel } from "../../core/model/pins.ts";
import {
  keySetId,
  mountReports,
  noSources,
  providerClass,
  type SharedSources,
  type Source,
  type SourceId,
  sourceId,
  type SourceKind,
  sourceKinds,
  type Sources,
} from "../../core/model/source.ts";
import type { ManagedWorkload } from "../../core/selection/managed-workload.ts";
import { isOpenEnded } from "../../core/selection/rules.ts";
import { matchesQuery, neededByName, type SourceQuery, sourceQueryOf } from "../../core/selection/source-query.ts";
import { withoutHelmReleases } from "../../core/stamp/source.ts";
import type { Query } from "../../kube/api.ts";
import { entryOf, groupBy, unique } from "../../util/lists.ts";
import type { ListScope, Reader } from "../reader.ts";
import { readQueries } from "../sources.ts";
import { type CacheContext, watchedNamespaces } from "./events.ts";
import { SharedSourceCache } from "./shared.ts";
import { Watcher } from "./watcher.ts";
import type { WriteLog } from "./write-log.ts";

/** What is known of one namespace's sources. A source that is asked for and is not in `sources` does not exist. */
interface Known {
  sources: Sources;
  /** All that has been read for it. */
  query: SourceQuery;
  /** The index from a source to the UIDs of its consumers. Those of open-ended rules are under the empty id. */
  consumers: Map<SourceId, Set<string>>;
  indexed: WeakSet<ManagedWorkload>;
  /** A watch has reported a write to these since they were read. */
  stale: Set<SourceId>;
}

/**
 * Sources, reduced to digests. Only their metadata is watched, so that no unused Secret's data leaves the API server:
 * an event marks a source as stale, and the next pass over its namespace reads it.
 */
export class SourceCache {
  readonly #known = new Map<string, Known>();
  readonly #watchers = new Map<string | undefined, Watcher[]>();
  readonly #shared: SharedSourceCache;
  /** What has been read live since `beginPass`: `namespace id` for a source, and `namespace rule id` for a rule. */
  #live = new Set<string>();
  /** The versions from before a resync, to count what the watches had missed. */
  #beforeResync = new Map<string, string | undefined>();

  constructor(
    private readonly context: CacheContext,
    private readonly hooks: {
      /** The verdicts on these workloads, by UID, no longer hold. */
      invalidate(uids: Iterable<string>): void;
      areWorkloadsWatched(namespace: string): boolean;
      onStateChange(version: string | undefined): void;
      onVersionLost(namespace: string): void;
      onWatched: WriteLog["noteSource"];
    },
  ) {
    this.#shared = new SharedSourceCache(context.policy.sourceKinds);
    for (const namespace of watchedNamespaces(context.scope) ?? [undefined]) {
      this.#watchers.set(
        namespace,
        context.policy.sourceKinds.map((kind) => this.#watch(kind, namespace)),
      );
    }
  }

  get watchers(): Watcher[] {
    return [...this.#watchers.values()].flat();
  }

  beginPass(): void {
    this.#live = new Set();
  }

  beginResync(): void {
    const current = [...this.#known].flatMap(([namespace, { sources, stale }]) =>
      [...sources.found]
        .filter(([id]) => !stale.has(id))
        .map(([id, source]) => [`${namespace} ${id}`, source.resourceVersion] as const),
    );
    this.#beforeResync = new Map(current);
  }

  /** Whether everything that this workload depends on has been read live in this pass. */
  isLive(workload: ManagedWorkload): boolean {
    const { sourceKinds } = this.context.policy;
    const rules = workload.rules.all.filter(
      (rule) => (isOpenEnded(rule) || rule.from) && sourceKinds.includes(rule.kind),
    );
    const needed = [...neededByName(workload, sourceKinds).map(({ id }) => id), ...rules.map(({ id }) => `rule ${id}`)];
    return needed.every((id) => this.#live.has(`${workload.namespace} ${id}`));
  }

  /** The UIDs of the consumers of the stale sources in these namespaces. */
  consumersOfStale(namespaces: readonly string[]): Set<string> {
    const known = namespaces.flatMap((namespace) => this.#known.get(namespace) ?? []);
    return new Set(known.flatMap(({ stale, consumers }) => [...stale].flatMap((id) => [...(consumers.get(id) ?? [])])));
  }

  /** Reads what is missing or stale and, for the workloads in `live`, all that they depend on. */
  async read(
    reader: Reader,
    listScope: ListScope,
    workloads: ManagedWorkload[],
    live: (workload: ManagedWorkload) => boolean,
  ): Promise<Map<string, Sources>> {
    const byNamespace = groupBy(workloads, ({ namespace }) => namespace);
    const known = new Map(
      [...byNamespace.keys()].map((namespace) => [namespace, entryOf(this.#known, namespace, nothingKnown)]),
    );
    const queries = new Map<string, SourceQuery>();
    for (const [namespace, some] of byNamespace) {
      const query = this.#queryFor(namespace, known.get(namespace)!, some, live);
      if (query.named.size + query.openEnded.size > 0) queries.set(namespace, query);
    }
    const [results, shared] = await Promise.all([
      readQueries(reader, listScope, queries),
      this.#readShared(reader, byNamespace, live),
    ]);
    for (const [namespace, query] of queries)
      this.#merge(namespace, known.get(namespace)!, query, results.get(namespace)!);
    return new Map(
      [...known].map(([namespace, { sources }]) => [
        namespace,
        { found: sources.found, unreadable: results.get(namespace)?.unreadable ?? sources.unreadable, shared },
      ]),
    );
  }

  #queryFor(
    namespace: string,
    known: Known,
    workloads: ManagedWorkload[],
    live: (workload: ManagedWorkload) => boolean,
  ): SourceQuery {
    const { sourceKinds } = this.context.policy;
    const isWatched = this.#isWatched(namespace);
    const query: SourceQuery = { named: new Map(), openEnded: new Set(), keySets: known.query.named };
    // Events that come during the read mark the source again.
    for (const id of known.stale) query.named.set(id, []);
    known.stale.clear();

    for (const workload of workloads) {
      // The watch on a driver's reports does not tell which class they belong to, so classes are never cached.
      const isUncached = !isWatched || (sourceKinds.includes(providerClass) && usesProviderClass(workload));
      const mustRead = (id: string): boolean => isUncached || (live(workload) && !this.#live.has(`${namespace} ${id}`));
      if (isUncached) this.hooks.invalidate([workload.uid]);
      else if (known.indexed.has(workload) && !live(workload)) continue;

      const { named, openEnded } = sourceQueryOf([workload], sourceKinds);
      for (const [id, keySets] of named) {
        const had = known.query.named.get(id);
        const added = keySets.filter((keys) => !had?.some((other) => keySetId(other) === keySetId(keys)));
        if (!had || added.length > 0) known.query.named.set(id, [...(had ?? []), ...added]);
        if (!had || added.length > 0 || mustRead(id)) query.named.set(id, []);
        entryOf(known.consumers, id, () => new Set<string>()).add(workload.uid);
      }
      for (const rule of openEnded) {
        const isNew = ![...known.query.openEnded].some(({ id }) => id === rule.id);
        if (isNew) known.query.openEnded.add(rule);
        if (isNew || mustRead(`rule ${rule.id}`)) query.openEnded.add(rule);
        entryOf(known.consumers, "", () => new Set<string>()).add(workload.uid);
      }
      known.indexed.add(workload);
    }
    return query;
  }

  #merge(namespace: string, known: Known, query: SourceQuery, { found, unreadable }: Sources): void {
    const { sources, consumers } = known;
    const asked = [...sources.found].filter(([, source]) => matchesQuery(query, source)).map(([id]) => id);
    for (const id of unique([...query.named.keys(), ...asked, ...found.keys()])) {
      const [before, after] = [sources.found.get(id), found.get(id)];
      if (after) sources.found.set(id, after);
      else sources.found.delete(id);
      if (before?.resourceVersion !== after?.resourceVersion || !after) {
        this.hooks.invalidate([...(consumers.get(id) ?? []), ...(consumers.get("") ?? [])]);
      }
      this.#live.add(`${namespace} ${id}`);
      this.#countRepair(`${namespace} ${id}`, after);
    }
    for (const { id } of query.openEnded) this.#live.add(`${namespace} rule ${id}`);
    // What a failed read left out is not known to be absent.
    if (unreadable.size > 0) this.#forget(namespace);
  }

  #countRepair(key: string, source: Source | undefined): void {
    const version = this.#beforeResync.get(key);
    if (this.#beforeResync.delete(key) && version !== source?.resourceVersion)
      this.context.listener.onRepaired("sources", 1);
  }

  async #readShared(
    reader: Reader,
    byNamespace: Map<string, ManagedWorkload[]>,
    live: (workload: ManagedWorkload) => boolean,
  ): Promise<SharedSources | undefined> {
    const { scope } = this.context;
    const sharing = [...byNamespace.values()].flat().filter(({ rules }) => rules.all.some(({ from }) => from));
    if (sharing.length === 0) return undefined;
    this.hooks.invalidate(sharing.map(({ uid }) => uid));
    const isTrusted = !scope.workloads && this.watchers.every(({ isOpen }) => isOpen) && !sharing.some(live);
    const { shared, isLive } = await this.#shared.read(reader, sharing, isTrusted);
    for (const { namespace, rules } of isLive ? sharing : [])
      for (const { id, from } of rules.all) if (from) this.#live.add(`${namespace} rule ${id}`);
    return shared;
  }

  #isWatched(namespace: string): boolean {
    return (this.#watchers.get(undefined) ?? this.#watchers.get(namespace))?.every(({ isOpen }) => isOpen) ?? false;
  }

  /** Of one namespace, or of all. */
  #forget(namespace: string | undefined): void {
    for (const each of namespace === undefined ? [...this.#known.keys()] : [namespace]) {
      for (const uids of this.#known.get(each)?.consumers.values() ?? []) this.hooks.invalidate(uids);
      this.#known.delete(each);
    }
    this.#shared.forget();
  }

  /** Which namespaces shared sources may come from has changed. */
  forgetShared(): void {
    this.#shared.forget();
  }

  #watch(kind: SourceKind, namespace: string | undefined): Watcher {
    const { api, listener, warnOnce } = this.context;
    const resource = kind === providerClass ? mountReports : sourceKinds[kind];
    const query: Query = { resource, namespace, fieldSelector: withoutHelmReleases(kind), metadataOnly: true };
    return new Watcher(this.context, query, {
      sync: () => api.latestVersion(query),
      onEvent: (type, object) => {
        const { namespace = "" } = object.metadata;
        if (kind !== providerClass) this.hooks.onWatched(kind, object.metadata, type === "MODIFIED");
        // A report is added and deleted with each pod. Only a modification is a rotation.
        if (kind !== providerClass) this.#onWrite(kind, object.metadata, type === "DELETED");
        else if (type === "MODIFIED") listener.onSourceChange(namespace, kind);
      },
      onResumed: () => {
        this.#forget(namespace);
        listener.onGap(namespace);
      },
      onDenied: (error) => warnOnce(`changes will wait for --schedule (--watch=false silences this): ${error.message}`),
    });
  }

  #onWrite(kind: SourceKind, { namespace = "", name, labels, resourceVersion }: ObjectMeta, isDeleted: boolean): void {
    const { listener, stateNamespace } = this.context;
    if (namespace === stateNamespace && [stateConfigMapName, historyConfigMapName, keySecretName].includes(name)) {
      if (name === stateConfigMapName) this.hooks.onStateChange(resourceVersion);
      return;
    }
    // A version is never a source, but the loss of one has to be made good.
    if (own(labels, versionLabel) !== undefined) {
      if (!isDeleted) return;
      this.hooks.onVersionLost(namespace);
      return listener.onSourceChange(namespace, versionLabel);
    }
    const [id, source] = [sourceId(kind, name), { kind, namespace, name, labels }];
    this.#beforeResync.delete(`${namespace} ${id}`);

    for (const consumer of this.#shared.onWrite(source)) listener.onSourceChange(consumer, `${namespace} ${id}`);

    const known = this.#known.get(namespace);
    const held = known?.sources.found.get(id);
    if (held?.resourceVersion === resourceVersion && !isDeleted) return;
    if (known && (held || matchesQuery(known.query, source))) {
      known.stale.add(id);
      listener.onSourceChange(namespace, id);
    } else if (!this.hooks.areWorkloadsWatched(namespace)) listener.onUnknownChange(namespace);
  }
}

function nothingKnown(): Known {
  const query: SourceQuery = { named: new Map(), openEnded: new Set() };
  return { sources: noSources(), query, consumers: new Map(), indexed: new WeakSet(), stale: new Set() };
}

function usesProviderClass({ references, rules }: ManagedWorkload): boolean {
  return (
    references.some(({ kind }) => kind === providerClass) ||
    rules.all.some(({ kind, type }) => kind === providerClass && type === "name")
  );
}
