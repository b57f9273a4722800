import pMap from "p-map";
import type { KubeObject } from "../core/model/objects.ts";
import { formatSelector } from "../core/model/selector.ts";
import { type Kind, pathOf } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { ApiError, isForbidden, UnreachableError } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";
import { compareText } from "../util/lists.ts";
import { converter, type Converter, withReferencedTemplate } from "./convert.ts";
import {
  type ListedWorkload,
  type ListScope,
  parallelGets,
  parallelLists,
  type Reader,
  type Referrer,
} from "./reader.ts";

export interface Workloads {
  workloads: ManagedWorkload[];
  /** Reads that failed. The workloads behind them are unknown, so they have no outcome. */
  errors: string[];
  /** The lists that were asked for. Pacing must know which failed. */
  lists: { kind: Kind; namespace?: string; version?: string; error?: unknown }[];
}

export interface WorkloadAddress {
  kind: Kind;
  namespace: string;
  name: string;
}

/** The workloads in scope that opted in. */
export async function readWorkloads(reader: Reader, listScope: ListScope): Promise<Workloads> {
  const { api, policy, scope } = reader;
  if (scope.workloads) return readNamed(reader, listScope);

  const errors: string[] = [];
  const forbidden = new Set<string>();
  const convert = converter(reader);
  const labelSelector = scope.workloadSelector && formatSelector(scope.workloadSelector);
  const read = async (asked: Workloads["lists"][number]): Promise<ListedWorkload[]> => {
    const { kind, namespace } = asked;
    const cached = await reader.cache?.workloads(kind, namespace);
    if (cached)
      return cached.filter((each) => listScope.includes(("target" in each ? each.object.metadata : each).namespace!));
    const onVersion = (version: string): void => void (asked.version = version);
    return api.list({ resource: kind.resource, namespace, labelSelector, onVersion }, (object: KubeObject) =>
      listScope.includes(object.metadata.namespace ?? "") ? toListed(kind, object, convert) : undefined,
    );
  };
  const list = (asked: Workloads["lists"][number]): Promise<ListedWorkload[]> => {
    const { kind } = asked;
    return read(asked).catch((error: unknown) => {
      [asked.error, asked.version] = [error, undefined];
      if (!kind.optional || !isForbidden(error)) return noted(error, errors);
      forbidden.add(kind.resource.plural);
      return [];
    });
  };

  const undiscovered: Workloads["lists"] = [];
  const served = policy.kinds.map((kind) =>
    (reader.cache?.served(kind, () => asServed(reader, kind)) ?? asServed(reader, kind)).catch((error: unknown) => {
      if (error instanceof ApiError) undiscovered.push({ kind, error });
      return noted(error, errors);
    }),
  );
  const kinds = (await Promise.all(served)).flatMap((kind) => kind ?? []);
  const lists = (listScope.namespaces ?? [undefined]).flatMap((namespace) =>
    kinds.map((kind) => ({ kind, namespace })),
  );
  const found = (await pMap(lists, list, { concurrency: parallelLists * 2 })).flat();
  if (forbidden.size > 0) {
    const plurals = [...forbidden].sort(compareText).join(",");
    reader.warnOnce(`passing over ${plurals}, which Restamp may not list; allow it, or set --ignored-workload-types`);
  }
  return { workloads: await withReferrers(reader, found, convert, errors), errors, lists: [...lists, ...undiscovered] };
}

export function toListed(kind: Kind, object: KubeObject, convert: Converter): ListedWorkload | undefined {
  const target = kind.workloadRef?.targetOf(object);
  return target ? { kind, object, target } : convert(kind, object);
}

/** `undefined` when it is gone or has opted out. */
export async function rereadWorkload(reader: Reader, wanted: WorkloadAddress): Promise<ManagedWorkload | undefined> {
  const object = await readOne(reader, wanted);
  return object && converter(reader)(wanted.kind, object);
}

/** The same for a report, whether or not it has opted in. Throws if it does not exist. */
export async function readAnyWorkload(reader: Reader, wanted: WorkloadAddress): Promise<ManagedWorkload> {
  const workload = await rereadWorkload({ ...reader, keepsUnmanaged: true }, wanted);
  if (!workload) throw new Error(`${pathOf({ ...wanted, kind: wanted.kind.name })} does not exist`);
  return workload;
}

async function readOne({ api }: Reader, { kind, namespace, name }: WorkloadAddress): Promise<KubeObject | undefined> {
  const object = await api.get<KubeObject>({ resource: kind.resource, namespace, name });
  return object && withReferencedTemplate(api, kind, object);
}

/** A referenced object with no pods of its own is left to the Rollout that names it, so that one change gives one restart. */
async function withReferrers(
  { api }: Reader,
  found: ListedWorkload[],
  convert: Converter,
  errors: string[],
): Promise<ManagedWorkload[]> {
  const referenced = new Set<string>();
  const resolve = async ({ kind, object, target }: Referrer): Promise<ManagedWorkload[]> => {
    const workload = convert(kind, await withReferencedTemplate(api, kind, object));
    if (workload) referenced.add(`${object.metadata.namespace}/${target.resource.plural}/${target.name}`);
    return workload ? [{ ...workload, borrowsTemplate: true }] : [];
  };
  const referrers = await pMap(
    found.filter((each) => "target" in each),
    (each) => resolve(each).catch((error: unknown) => noted(error, errors)),
    { concurrency: parallelGets },
  );
  const isOnlyTemplate = ({ kind, namespace, name, progress }: ManagedWorkload): boolean =>
    progress.wanted === 0 && referenced.has(`${namespace}/${kind.resource.plural}/${name}`);
  return [...found.filter((each) => "uid" in each).filter((each) => !isOnlyTemplate(each)), ...referrers.flat()];
}

async function readNamed(reader: Reader, listScope: ListScope): Promise<Workloads> {
  const errors: string[] = [];
  const convert = converter(reader);
  const wanted = listScope.namespaces!.flatMap((namespace) =>
    reader.scope.workloads!.map((ref) => ({ ...ref, namespace })),
  );
  const read = async ({ kind: asked, namespace, name }: WorkloadAddress): Promise<ManagedWorkload[]> => {
    const path = pathOf({ kind: asked.name, namespace, name });
    const kind = await asServed(reader, asked);
    const object = kind && (await readOne(reader, { kind, namespace, name }));
    if (!object) throw new Error(`${path} does not exist`);
    const workload = convert(kind, object);
    if (!workload) reader.warnOnce(`${path} has not opted in, so there is nothing to do for it`);
    return workload ? [workload] : [];
  };
  const found = await pMap(wanted, (each) => read(each).catch((error: unknown) => noted(error, errors)), {
    concurrency: parallelGets,
  });
  return { workloads: found.flat(), errors, lists: [] };
}

/** With the server gone there is no point in going on. */
function noted(error: unknown, errors: string[]): never[] {
  if (error instanceof UnreachableError) throw error;
  errors.push(messageOf(error));
  return [];
}

const alwaysServed = ["apps/v1", "batch/v1"];

/**
 * The kind as the cluster serves it, if it does. A list cannot tell: RBAC refuses one before anything looks for the
 * kind. Discovery is read in every pass, so that a CRD may be installed at any time.
 */
async function asServed({ api, warnOnce }: Reader, kind: Kind): Promise<Kind | undefined> {
  const { apiVersion } = kind.resource;
  if (alwaysServed.includes(apiVersion)) return kind;

  const resources = await api.resources(apiVersion).catch((error: unknown) => {
    // An aggregated API that is down must not fail an install that never asked for it.
    if (!kind.optional || error instanceof UnreachableError) throw error;
    warnOnce(`passing over every ${kind.name}: ${messageOf(error)}`);
  });
  const served = resources?.find((each) => each.kind === kind.name && each.namespaced && !each.name.includes("/"));
  if (served) return { ...kind, resource: { apiVersion, plural: served.name } };
  if (kind.flag) warnOnce(`${kind.flag}: the cluster serves no namespaced ${kind.name} in ${apiVersion}`);
  return undefined;
}
