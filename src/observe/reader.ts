import pMap from "p-map";
import type { KubeObject } from "../core/model/objects.ts";
import type { Policy } from "../core/model/policy.ts";
import { type Selector, selects } from "../core/model/selector.ts";
import type { Kind, TemplateRef } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { namespacesResource } from "../kube/access.ts";
import type { Api, Query } from "../kube/api.ts";

/** Which workloads an install looks after. */
export interface Scope {
  /** `undefined` stands for the whole cluster. */
  namespaces?: string[];
  /** Where sources that are shared from other namespaces are read. `undefined` stands for the whole cluster. */
  sourceNamespaces?: string[];
  ignoredNamespaces: string[];
  namespaceSelector?: Selector;
  workloadSelector?: Selector;
  /** When given, these alone are read, by name, in each of `namespaces`. */
  workloads?: { kind: Kind; name: string }[];
}

/** What reading the cluster takes. */
export interface Reader {
  api: Api;
  policy: Policy;
  scope: Scope;
  stateNamespace: string;
  cache?: ListCache;
  /** Read the pods of every workload that drifted, also of those far back in a queue. */
  readsAllPods?: boolean;
  /** Also read the workloads that no pass would look after, each with the reason. */
  keepsUnmanaged?: boolean;
  /** The rules came from a cluster, which must not choose a file of this machine and an address to send it to. */
  hasForeignRules?: boolean;
  /** Logs a warning, but not one that this process has given before. */
  warnOnce: (message: string) => void;
  progress: (activity: string) => void;
}

/** A Rollout with a `workloadRef`, which cannot be judged until the object that it names has been read. */
export interface Referrer {
  kind: Kind;
  object: KubeObject;
  target: TemplateRef;
}

export type ListedWorkload = ManagedWorkload | Referrer;

/** Answers lists from memory. Each gives `undefined` where the API server has to be asked. */
export interface ListCache {
  namespaces(): { name: string; selected: boolean }[] | undefined;
  served(kind: Kind, discover: () => Promise<Kind | undefined>): Promise<Kind | undefined>;
  workloads(kind: Kind, namespace: string | undefined): Promise<ListedWorkload[] | undefined>;
}

/** The namespaces that a pass covers. */
export interface ListScope {
  /** Absent when they are too many to ask one by one, so that one cluster-wide list is cheaper. */
  namespaces?: string[];
  includes(namespace: string): boolean;
  /** Those that `--namespace-selector` matches. */
  selected?: string[];
}

/** Past this many namespaces, one list of the whole cluster costs the API server less than one for each. */
export const manyNamespaces = 20;

/** The scope's namespaces, or those of them that are in `only`. */
export async function listScopeOf({ api, scope, cache }: Reader, only?: readonly string[]): Promise<ListScope> {
  const { namespaces, ignoredNamespaces, namespaceSelector } = scope;
  const all =
    namespaceSelector &&
    (cache?.namespaces() ??
      (await api.list({ resource: namespacesResource, metadataOnly: true }, ({ metadata }: KubeObject) => ({
        name: metadata.name,
        selected: selects(namespaceSelector, metadata.labels),
      }))));
  const selected = all?.filter((namespace) => namespace.selected).map(({ name }) => name);

  const limits = [only, namespaces, selected].flatMap((names) => (names ? [new Set(names)] : []));
  const includes = (name: string): boolean => !ignoredNamespaces.includes(name) && limits.every((set) => set.has(name));
  const named = limits[0] && [...limits[0]].filter(includes);
  // A selector that takes a small share of a large cluster is how passes are split, and must not read the rest.
  const clusterWide = !namespaces && (!named || named.length > Math.max(manyNamespaces, (all?.length ?? 0) / 2));
  return { namespaces: clusterWide ? undefined : named, includes, selected };
}

/** Where to list so as to cover `needed`. `undefined` is the whole cluster. */
export function listsFor(needed: string[], listScope: ListScope): (string | undefined)[] {
  return !listScope.namespaces && needed.length > manyNamespaces ? [undefined] : needed;
}

export const parallelGets = 16;
export const parallelLists = 4;

/** One query in each namespace of the scope, or once for the whole cluster. What is outside the scope is left out. */
export async function listInScope<R>(
  api: Api,
  listScope: ListScope,
  query: Omit<Query, "namespace">,
  reduce: (object: KubeObject) => R | undefined,
): Promise<R[]> {
  const list = (namespace?: string): Promise<R[]> =>
    api.list({ ...query, namespace }, (object: KubeObject) =>
      listScope.includes(object.metadata.namespace!) ? reduce(object) : undefined,
    );
  return (await pMap(listScope.namespaces ?? [undefined], list, { concurrency: parallelLists })).flat();
}
