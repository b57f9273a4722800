import pMap from "p-map";
import type { SourceObject } from "../core/model/objects.ts";
import {
  noSources,
  providerClass,
  type Source,
  sourceId,
  type SourceKind,
  sourceKinds,
  type Sources,
} from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { matchesQuery, namesIn, type SourceQuery, sourceQueryOf } from "../core/selection/source-query.ts";
import { toSource, withoutHelmReleases } from "../core/stamp/source.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import { readProviderClasses } from "./mounts.ts";
import { type ListScope, listsFor, parallelGets, parallelLists, type Reader } from "./reader.ts";

/** Up to this many sources of a kind are fetched by name, so that no other Secret's data leaves the API server. */
const fewSources = 200;
/** From this many names in one namespace, two lists are cheaper than a request for each. */
const worthListing = 16;
/** Keeps a field selector within the length of URL that proxies accept. */
const longestSelector = 4000;

interface Reading {
  reader: Reader;
  reach: ListScope;
  kind: SourceKind;
  demands: Map<string, SourceQuery>;
  results: Map<string, Sources>;
}

interface Located {
  namespace: string;
  name: string;
}

/** The sources that these workloads need, by namespace. Each is reduced to digests as it arrives. */
export async function readSources(
  reader: Reader,
  reach: ListScope,
  subjects: ManagedWorkload[],
): Promise<Map<string, Sources>> {
  const kinds = reader.policy.sourceKinds;
  const byNamespace = [...groupBy(subjects, ({ workload }) => workload.namespace)];
  const demands = new Map(byNamespace.map(([namespace, some]) => [namespace, sourceQueryOf(some, kinds)]));
  const results = new Map(byNamespace.map(([namespace]) => [namespace, noSources()]));
  await Promise.all(
    kinds.map((kind) =>
      kind === providerClass
        ? readProviderClasses(reader, reach, demands, results)
        : readKind({ reader, reach, kind, demands, results }),
    ),
  );
  return results;
}

async function readKind(reading: Reading): Promise<void> {
  const { kind, demands } = reading;
  const namespacesWhere = (test: (demand: SourceQuery) => boolean): string[] =>
    [...demands].filter(([, demand]) => test(demand)).map(([namespace]) => namespace);
  const isSearched = ({ openEnded }: SourceQuery): boolean => [...openEnded].some((rule) => rule.kind === kind);
  const searched = namespacesWhere(isSearched);
  const named = [...demands].flatMap(([namespace, demand]) =>
    namesIn(demand, kind).map((name) => ({ namespace, name })),
  );

  if (named.length <= fewSources) {
    const found = await listDemanded(reading, searched, true, ({ metadata }) => metadata as Located);
    const wanted = [...named.filter(({ namespace }) => !searched.includes(namespace)), ...found];
    if (wanted.length <= fewSources) return readOnly(reading, wanted);
  }
  const needed = namespacesWhere((demand) => isSearched(demand) || namesIn(demand, kind).length > 0);
  for (const source of await listDemanded(reading, needed, false, (object) => reduce(reading, object))) {
    keep(reading, source);
  }
}

/** Reads these sources and no others. What a list did not bring, for whatever reason, is asked for by name. */
async function readOnly(reading: Reading, wanted: Located[]): Promise<void> {
  const { kind, results } = reading;
  const crowded = [...groupBy(wanted, ({ namespace }) => namespace)].filter(([, some]) => some.length >= worthListing);
  await pMap(crowded, ([namespace, some]) => listOnly(reading, namespace, some).catch(() => undefined), {
    concurrency: parallelLists,
  });
  const isOutstanding = ({ namespace, name }: Located): boolean =>
    !results.get(namespace)!.found.has(sourceId(kind, name));
  await getEach(reading, wanted.filter(isOutstanding));
}

/** A field selector cannot name several objects, but it can rule out all the others. */
async function listOnly(reading: Reading, namespace: string, wanted: Located[]): Promise<void> {
  const { reader, kind } = reading;
  const names = new Set(wanted.map(({ name }) => name));
  const query = { resource: sourceKinds[kind], namespace, fieldSelector: withoutHelmReleases(kind) };
  const exclusions = await reader.api.list({ ...query, metadataOnly: true }, ({ metadata: { name } }: SourceObject) =>
    names.has(name) ? undefined : `metadata.name!=${name}`,
  );
  const fieldSelector = [query.fieldSelector ?? [], exclusions].flat().join(",");
  if (fieldSelector.length > longestSelector) return;
  const found = await reader.api.list({ ...query, fieldSelector }, (object: SourceObject) =>
    names.has(object.metadata.name) ? reduce(reading, object) : undefined,
  );
  for (const source of found) keep(reading, source);
}

async function getEach(reading: Reading, wanted: Located[]): Promise<void> {
  const { reader, kind, results } = reading;
  const get = async ({ namespace, name }: Located): Promise<void> => {
    try {
      const object = await reader.api.get<SourceObject>({ resource: sourceKinds[kind], namespace, name });
      if (object) keep(reading, reduce(reading, object));
    } catch (error) {
      results.get(namespace)!.unreadable.set(sourceId(kind, name), messageOf(error));
    }
  };
  await pMap(wanted, get, { concurrency: parallelGets });
}

async function listDemanded<R>(
  { reader, reach, kind, demands, results }: Reading,
  namespaces: string[],
  metadataOnly: boolean,
  convert: (object: SourceObject) => R,
): Promise<R[]> {
  const fieldSelector = withoutHelmReleases(kind);
  const ifDemanded = (object: SourceObject): R | undefined => {
    const { namespace = "", name, labels } = object.metadata;
    const demand = demands.get(namespace);
    return demand && matchesQuery(demand, { kind, name, labels }) ? convert(object) : undefined;
  };
  const list = (namespace: string | undefined): Promise<R[]> =>
    reader.api
      .list({ resource: sourceKinds[kind], namespace, fieldSelector, metadataOnly }, ifDemanded)
      .catch((error: unknown) => {
        for (const each of namespace ? [namespace] : namespaces) {
          results.get(each)!.unreadable.set(kind, messageOf(error));
        }
        return [];
      });
  return (await pMap(listsFor(namespaces, reach), list, { concurrency: parallelLists })).flat();
}

function reduce({ reader, kind, demands }: Reading, object: SourceObject): Source {
  const { namespace = "", name } = object.metadata;
  const keySets = demands.get(namespace)!.named.get(sourceId(kind, name)) ?? [];
  const { keys, sourceSelector } = reader.policy;
  return toSource(kind, object, keySets, { keys, sourceSelector, stateNamespace: reader.stateNamespace });
}

function keep({ results }: Reading, source: Source): void {
  results.get(source.namespace)!.found.set(sourceId(source.kind, source.name), source);
}
