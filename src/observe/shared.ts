import pMap from "p-map";
import type { KubeObject, SourceObject } from "../core/model/objects.ts";
import { withoutVersions } from "../core/model/pins.ts";
import { type SharedSources, type Source, sourceKinds } from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { picksShared } from "../core/selection/rules.ts";
import { sharedRulesOf } from "../core/selection/source-query.ts";
import { toSource, withoutHelmReleases } from "../core/stamp/source.ts";
import { UnreachableError } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy, unique } from "../util/lists.ts";
import { listScopeOf, listsFor, parallelGets, parallelLists, type Reader } from "./reader.ts";

/** Reads the sources that these workloads' rules pick in other namespaces. `undefined` when no rule reaches there. */
export async function readShared(reader: Reader, workloads: ManagedWorkload[]): Promise<SharedSources | undefined> {
  const rules = sharedRulesOf(workloads, reader.policy.sourceKinds);
  if (rules.length === 0) return undefined;
  const { api, policy, scope, stateNamespace } = reader;
  const listScope = await listScopeOf({ ...reader, scope: { ...scope, namespaces: scope.sourceNamespaces } });
  const failed = new Set<string | undefined>();
  const fail = (namespace: string | undefined, error: unknown): undefined => {
    if (error instanceof UnreachableError) throw error;
    failed.add(namespace);
    reader.warnOnce(`changes to shared sources are not seen: ${messageOf(error)}`);
    return undefined;
  };

  const lists = [...groupBy(rules, ({ kind }) => kind)].flatMap(([kind, some]) => {
    const isEverywhere = some.some(({ from }) => from === "*");
    const named = unique(some.flatMap(({ from }) => from!)).filter((namespace) => listScope.includes(namespace));
    const namespaces = isEverywhere ? (listScope.namespaces ?? [undefined]) : listsFor(named, listScope);
    return namespaces.map((namespace) => ({ kind, namespace, some }));
  });
  // Only metadata is listed, so that no other source's data leaves the API server.
  const list = ({ kind, namespace, some }: (typeof lists)[number]): Promise<Located[] | undefined> =>
    api
      .list(
        {
          resource: sourceKinds[kind],
          namespace,
          fieldSelector: withoutHelmReleases(kind),
          labelSelector: withoutVersions,
          metadataOnly: true,
        },
        ({ metadata: { name, namespace = "", labels } }: KubeObject) => {
          const source = { kind, namespace, name, labels };
          return listScope.includes(namespace) && some.some((rule) => picksShared(rule, source)) ? source : undefined;
        },
      )
      .catch((error: unknown) => fail(namespace, error));
  const get = async ({ kind, namespace, name }: Located): Promise<Source | undefined> => {
    const object = await api
      .get<SourceObject>({ resource: sourceKinds[kind], namespace, name })
      .catch((error: unknown) => fail(namespace, error));
    return object && toSource(kind, object, [], { ...policy, stateNamespace });
  };

  const located = (await pMap(lists, list, { concurrency: parallelLists })).flatMap((some) => some ?? []);
  const sources = (await pMap(located, get, { concurrency: parallelGets })).filter((source) => source !== undefined);
  const isSeen = (namespace: string): boolean =>
    listScope.includes(namespace) && !failed.has(namespace) && !failed.has(undefined);
  return {
    sources: sources.filter(({ namespace }) => isSeen(namespace)),
    isSeen,
    hasFailed: failed.size > 0,
    isNarrowed: scope.sourceNamespaces !== undefined,
  };
}

type Located = Pick<Source, "kind" | "namespace" | "name">;
