import pMap from "p-map";
import type { SourceObject } from "../core/model/objects.ts";
import { withoutVersions } from "../core/model/pins.ts";
import {
  isPossibleName,
  noSources,
  providerClass,
  type Source,
  sourceId,
  type SourceId,
  type SourceKind,
  sourceKinds,
  type Sources,
  splitSourceId,
} from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { matchesQuery, namesIn, type SourceQuery, sourceQueryOf } from "../core/selection/source-query.ts";
import { toSource, withoutHelmReleases } from "../core/stamp/source.ts";
import type { Query } from "../kube/api.ts";
import { ResponseTooLargeError } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import { readProviderClasses } from "./mounts.ts";
import { type ListScope, listsFor, parallelGets, parallelLists, type Reader } from "./reader.ts";
import { readShared } from "./shared.ts";

/** Up to this many sources of a kind are fetched by name, so that no other Secret's data leaves the API server. */
const fewSources = 200;
/** From this many names in one namespace, two lists are cheaper than a request for each. */
const worthListing = 16;
/** Keeps a field selector within the length of URL that proxies accept. */
const longestSelector = 4000;

/** A list of everything is given up once it has brought this much that nobody uses, for each source that is used. */
const wastePerSource = 8 * 1024;
const listBytes = { least: 2 * 2 ** 20, most: 8 * 2 ** 20 };

class TooMuchWaste extends Error {}

interface SourceRead {
  reader: Reader;
  listScope: ListScope;
  kind: SourceKind;
  queries: Map<string, SourceQuery>;
  results: Map<string, Sources>;
}

interface Located {
  namespace: string;
  name: string;
}

/** The sources that these workloads need, by namespace. Each is reduced to digests as it arrives. */
export async function readSources(
  reader: Reader,
  listScope: ListScope,
  workloads: ManagedWorkload[],
): Promise<Map<string, Sources>> {
  const kinds = reader.policy.sourceKinds;
  const byNamespace = [...groupBy(workloads, ({ namespace }) => namespace)];
  const queries = new Map(byNamespace.map(([namespace, some]) => [namespace, sourceQueryOf(some, kinds)]));
  const [results, shared] = await Promise.all([readQueries(reader, listScope, queries), readShared(reader, workloads)]);
  for (const sources of results.values()) sources.shared = shared;
  return results;
}

export async function readQueries(
  reader: Reader,
  listScope: ListScope,
  queries: Map<string, SourceQuery>,
): Promise<Map<string, Sources>> {
  const results = new Map([...queries.keys()].map((namespace) => [namespace, noSources()]));
  await Promise.all(
    reader.policy.sourceKinds.map((kind) =>
      kind === providerClass
        ? readProviderClasses(reader, listScope, queries, results)
        : readKind({ reader, listScope, kind, queries, results }),
    ),
  );
  return results;
}

export async function readSource(reader: Reader, home: string, id: SourceId): Promise<Source | "absent" | undefined> {
  const { kind, name, namespace = home } = splitSourceId(id);
  if (!isPossibleName(name)) return "absent";
  if (kind === providerClass || !reader.policy.sourceKinds.includes(kind)) return undefined;
  const object = await reader.api.get<SourceObject>({ resource: sourceKinds[kind], namespace, name });
  return object ? toSource(kind, object, [], reader.policy) : "absent";
}

async function readKind(read: SourceRead): Promise<void> {
  const { kind, queries } = read;
  const namespacesWhere = (test: (sourceQuery: SourceQuery) => boolean): string[] =>
    [...queries].filter(([, sourceQuery]) => test(sourceQuery)).map(([namespace]) => namespace);
  const isSearched = ({ openEnded }: SourceQuery): boolean => [...openEnded].some((rule) => rule.kind === kind);
  const searched = namespacesWhere(isSearched);
  const named = [...queries].flatMap(([namespace, sourceQuery]) =>
    namesIn(sourceQuery, kind).map((name) => ({ namespace, name })),
  );

  const locate = async (): Promise<Located[]> => {
    const found = await listMatching(read, searched, { metadataOnly: true }, ({ metadata }) => metadata as Located);
    return [...named.filter(({ namespace }) => !searched.includes(namespace)), ...found];
  };
  const wanted = named.length <= fewSources ? await locate() : undefined;
  if (wanted && wanted.length <= fewSources) return readOnly(read, wanted);

  const needed = namespacesWhere((sourceQuery) => isSearched(sourceQuery) || namesIn(sourceQuery, kind).length > 0);
  if (!(await listAll(read, needed, (wanted ?? named).length))) await readOnly(read, wanted ?? (await locate()));
}

/** Lists every source of these namespaces, which is the quickest way where most are in use. Tells whether it was. */
async function listAll(read: SourceRead, namespaces: string[], wantedCount: number): Promise<boolean> {
  let allowance = Math.max(wantedCount * wastePerSource, listBytes.least);
  const givesUpAtBytes = Math.min(allowance, listBytes.most);
  const onUnused = ({ data, binaryData }: SourceObject): void => {
    for (const value of Object.values({ ...data, ...binaryData })) allowance -= value.length;
    if (allowance < 0) throw new TooMuchWaste();
  };
  try {
    const sources = await listMatching(
      read,
      namespaces,
      { givesUpAtBytes },
      (object) => reduce(read, object),
      onUnused,
    );
    for (const source of sources) keep(read, source);
    return true;
  } catch (error) {
    if (isGivenUp(error)) return false;
    throw error;
  }
}

function isGivenUp(error: unknown): boolean {
  return error instanceof TooMuchWaste || error instanceof ResponseTooLargeError;
}

/** Reads these sources and no others. What a list did not bring, for whatever reason, is asked for by name. */
async function readOnly(read: SourceRead, wanted: Located[]): Promise<void> {
  const { kind, results } = read;
  const crowded = [...groupBy(wanted, ({ namespace }) => namespace)].filter(([, some]) => some.length >= worthListing);
  await pMap(crowded, ([namespace, some]) => listOnly(read, namespace, some).catch(() => undefined), {
    concurrency: parallelLists,
  });
  const isOutstanding = ({ namespace, name }: Located): boolean =>
    !results.get(namespace)!.found.has(sourceId(kind, name));
  await getEach(read, wanted.filter(isOutstanding));
}

/** A field selector cannot name several objects, but it can rule out all the others. */
async function listOnly(read: SourceRead, namespace: string, wanted: Located[]): Promise<void> {
  const { reader, kind } = read;
  const names = new Set(wanted.map(({ name }) => name));
  const query = {
    resource: sourceKinds[kind],
    namespace,
    fieldSelector: withoutHelmReleases(kind),
    labelSelector: withoutVersions,
  };
  const exclusions = await reader.api.list({ ...query, metadataOnly: true }, ({ metadata: { name } }: SourceObject) =>
    names.has(name) ? undefined : `metadata.name!=${name}`,
  );
  const fieldSelector = [query.fieldSelector ?? [], exclusions].flat().join(",");
  if (fieldSelector.length > longestSelector) return;
  const found = await reader.api.list(
    { ...query, fieldSelector, firstPageSize: 2 * worthListing },
    (object: SourceObject) => (names.has(object.metadata.name) ? reduce(read, object) : undefined),
  );
  for (const source of found) keep(read, source);
}

async function getEach(read: SourceRead, wanted: Located[]): Promise<void> {
  const { reader, kind, results } = read;
  const get = async ({ namespace, name }: Located): Promise<void> => {
    try {
      const object = await reader.api.get<SourceObject>({ resource: sourceKinds[kind], namespace, name });
      if (object) keep(read, reduce(read, object));
    } catch (error) {
      results.get(namespace)!.unreadable.set(sourceId(kind, name), messageOf(error));
    }
  };
  await pMap(wanted, get, { concurrency: parallelGets });
}

async function listMatching<R>(
  { reader, listScope, kind, queries, results }: SourceRead,
  namespaces: string[],
  options: Pick<Query, "metadataOnly" | "givesUpAtBytes">,
  convert: (object: SourceObject) => R,
  onUnused?: (object: SourceObject) => void,
): Promise<R[]> {
  const fieldSelector = withoutHelmReleases(kind);
  const ifMatching = (object: SourceObject): R | undefined => {
    const { namespace = "", name, labels } = object.metadata;
    const sourceQuery = queries.get(namespace);
    if (sourceQuery && matchesQuery(sourceQuery, { kind, name, labels })) return convert(object);
    onUnused?.(object);
    return undefined;
  };
  const list = (namespace: string | undefined): Promise<R[]> =>
    reader.api
      .list(
        { resource: sourceKinds[kind], namespace, fieldSelector, labelSelector: withoutVersions, ...options },
        ifMatching,
      )
      .catch((error: unknown) => {
        if (options.givesUpAtBytes && isGivenUp(error)) throw error;
        for (const each of namespace ? [namespace] : namespaces) {
          results.get(each)!.unreadable.set(kind, messageOf(error));
        }
        return [];
      });
  return (await pMap(listsFor(namespaces, listScope), list, { concurrency: parallelLists })).flat();
}

function reduce({ reader, kind, queries }: SourceRead, object: SourceObject): Source {
  const { namespace = "", name } = object.metadata;
  const query = queries.get(namespace)!;
  const keySets = (query.keySets ?? query.named).get(sourceId(kind, name)) ?? [];
  const { keys, sourceSelector, central, contentAnnotations } = reader.policy;
  const { stateNamespace } = reader;
  return toSource(kind, object, keySets, { keys, sourceSelector, central, contentAnnotations, stateNamespace });
}

function keep({ results, reader }: SourceRead, source: Source): void {
  for (const mistake of source.mistakes ?? []) reader.warnOnce(`${pathOf(source)}: ${mistake}`);
  results.get(source.namespace)!.found.set(sourceId(source.kind, source.name), source);
}
