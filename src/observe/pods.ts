import pMap from "p-map";
import { controllerUidOf, isLive, type PodObject, type RevisionObject, toPod, toRevision } from "../core/kinds/pods.ts";
import { type KubeObject, timeOf } from "../core/model/objects.ts";
import { formatSelector } from "../core/model/selector.ts";
import type { PodFacts, Revision, Workload } from "../core/model/workload.ts";
import { referencesOf } from "../core/selection/references.ts";
import type { Needs } from "../core/verdict/needs.ts";
import type { Query } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy, highest } from "../util/lists.ts";
import { type ListScope, parallelLists, type Reader } from "./reader.ts";

export const podResource = { apiVersion: "v1", plural: "pods" };

/** Up to this many workloads in a namespace, or half of all that it has, are asked about by their labels. */
const fewWorkloads = 3;
/** A cluster's pods are its largest list, so it takes this many namespaces to make that the cheaper read. */
const veryManyNamespaces = 200;

const withoutRights =
  "Restamp may not list pods, ReplicaSets or ControllerRevisions, so every change restarts. With those rights it " +
  "skips a restart that a deploy has already made, does not repeat one that was rolled back, and reports stale pods";

interface Batch extends Pick<Query, "namespace" | "labelSelector"> {
  workloads: Workload[];
}

/** The live pods and the revisions of these workloads, by workload UID. */
export async function readPodFacts(
  reader: Reader,
  listScope: ListScope,
  workloads: Workload[],
  /** How many workloads each namespace has. */
  sizes: Map<string, number>,
): Promise<Map<string, PodFacts>> {
  const facts = new Map<string, PodFacts>(workloads.map(({ uid }) => [uid, {}]));
  const read = async ([step, batch]: readonly [typeof readBatch, Batch]): Promise<void> => {
    try {
      await step(reader, batch, facts);
    } catch (error) {
      for (const { uid } of batch.workloads) facts.set(uid, { unreadable: messageOf(error) });
    }
  };
  const traceable = workloads.filter(({ kind }) => kind.revisions);
  const withRuns = workloads.filter(({ kind }) => kind.runs);
  const byKind = [...groupBy(withRuns, ({ kind, namespace }) => `${namespace}/${kind.name}`).values()];
  const verified = workloads.filter(({ kind }) => kind.verifiesRestart);
  const steps = [
    ...batchesOf(verified, listScope, sizes).map((batch) => [readMatchedPods, batch] as const),
    ...batchesOf(traceable, listScope, sizes).map((batch) => [readBatch, batch] as const),
    ...byKind.map((some) => [readRuns, { namespace: some[0]!.namespace, workloads: some }] as const),
  ];
  await pMap(steps, read, { concurrency: parallelLists });
  return facts;
}

/** Any pod that uses a replaced immutable source keeps its old content in that node's kubelet. */
export async function addNeighbours(reader: Reader, needs: Needs[], facts: Map<string, PodFacts>): Promise<void> {
  const affected = needs.flatMap(({ workload: { uid, namespace }, neighboursOf: ids }) => {
    const its = facts.get(uid);
    return ids.length > 0 && its?.pods ? { namespace, ids, its } : [];
  });
  const read = async ([namespace, some]: [string, typeof affected]): Promise<void> => {
    try {
      const pods = await reader.api.list({ resource: podResource, namespace }, (object: PodObject) =>
        isLive(object) ? { pod: toPod(object, []), uses: referencesOf(object.spec).map(({ id }) => id) } : undefined,
      );
      for (const { ids, its } of some) {
        const own = new Set(its.pods!.map(({ uid }) => uid));
        const others = pods.filter(({ pod, uses }) => !own.has(pod.uid) && uses.some((id) => ids.includes(id)));
        its.neighbours = others.map(({ pod }) => pod);
      }
    } catch (error) {
      for (const { its } of some) its.unreadable = messageOf(error);
    }
  };
  await pMap(
    groupBy(affected, ({ namespace }) => namespace),
    read,
    { concurrency: parallelLists },
  );
}

function batchesOf(workloads: Workload[], listScope: ListScope, sizes: Map<string, number>): Batch[] {
  const byNamespace = groupBy(workloads, ({ namespace }) => namespace);
  if (!listScope.namespaces && byNamespace.size > veryManyNamespaces) return [{ workloads }];
  return [...byNamespace].flatMap(([namespace, some]): Batch[] =>
    some.length > Math.max(fewWorkloads, (sizes.get(namespace) ?? 0) / 2)
      ? [{ namespace, workloads: some }]
      : some.map((workload) => ({ namespace, labelSelector: selectorOf(workload), workloads: [workload] })),
  );
}

export function selectorOf({ matchLabels = {} }: Workload): string | undefined {
  const labels = Object.entries(matchLabels);
  return formatSelector(labels.map(([key, value]) => ({ key, operator: "in", values: [value] }))) || undefined;
}

/** Revisions come first, because a pod names its ReplicaSet and not its Deployment. */
async function readBatch(reader: Reader, { workloads, ...where }: Batch, facts: Map<string, PodFacts>): Promise<void> {
  const owners = new Map<string | undefined, Required<Pick<PodFacts, "revisions">> & PodFacts>();
  for (const [, some] of groupBy(workloads, ({ kind }) => kind.revisions!.resource.plural)) {
    const uids = new Set<string | undefined>(some.map(({ uid }) => uid));
    const found = await listIfAllowed(
      reader,
      { ...where, resource: some[0]!.kind.revisions!.resource },
      (object: RevisionObject) => {
        const owner = controllerUidOf(object);
        return uids.has(owner) ? { owner, revision: toRevision(object) } : undefined;
      },
    );
    if (!found) continue;
    const byOwner = groupBy(found, ({ owner }) => owner);
    for (const { uid } of some) {
      const revisions: Revision[] = (byOwner.get(uid) ?? []).map(({ revision }) => revision);
      const its = { revisions };
      facts.set(uid, its);
      for (const owner of [uid, ...revisions.map((revision) => revision.uid)]) owners.set(owner, its);
    }
  }
  if (owners.size === 0) return;

  const live = await listIfAllowed(reader, { ...where, resource: podResource }, (object: PodObject) => {
    const its = owners.get(controllerUidOf(object));
    return its && isLive(object) ? { its, pod: toPod(object, its.revisions) } : undefined;
  });
  if (!live) return;
  for (const its of owners.values()) its.pods = [];
  for (const { its, pod } of live) its.pods!.push(pod);
}

/** A custom controller may own its pods through objects that Restamp does not know, and then the selector finds them. */
async function readMatchedPods(
  reader: Reader,
  { workloads, ...where }: Batch,
  facts: Map<string, PodFacts>,
): Promise<void> {
  const live = await listIfAllowed(reader, { ...where, resource: podResource }, (object: PodObject) => {
    const [{ namespace, labels }, owner] = [object.metadata, controllerUidOf(object)];
    return owner && isLive(object) ? { namespace, labels, owner, pod: toPod(object, []) } : undefined;
  });
  const byOwner = groupBy(live ?? [], ({ owner }) => owner);
  const byNamespace = groupBy(live ?? [], ({ namespace }) => namespace);
  for (const { uid, namespace, matchLabels = {} } of workloads) {
    const wanted = Object.entries(matchLabels);
    const candidates = wanted.length > 0 ? (byNamespace.get(namespace) ?? []) : [];
    const matched =
      byOwner.get(uid) ?? candidates.filter(({ labels }) => wanted.every(([key, value]) => labels?.[key] === value));
    facts.set(uid, { matchedPods: matched.map(({ pod }) => pod) });
  }
}

async function readRuns({ api }: Reader, { namespace, workloads }: Batch, facts: Map<string, PodFacts>): Promise<void> {
  const runs = workloads[0]!.kind.runs!;
  const query = { resource: runs.resource, namespace };
  const reduce = (run: KubeObject): { owner?: string; name: string; at: number; isGoing: boolean } => ({
    owner: controllerUidOf(run),
    name: run.metadata.name,
    at: timeOf(run.metadata.creationTimestamp),
    isGoing: runs.isGoing(run),
  });
  // Only a workload whose runs may not overlap has to know them.
  const all = await api.list(query, reduce).catch((error: unknown) => {
    if (isForbidden(error) && !workloads.some(({ progress }) => progress.exclusive)) return [];
    throw error;
  });
  const byOwner = groupBy(all, ({ owner }) => owner);
  for (const { uid, progress } of workloads) {
    const own = byOwner.get(uid) ?? [];
    const going = own.filter(({ isGoing }) => isGoing && progress.exclusive).map(({ name }) => name);
    facts.set(uid, {
      runs: going,
      lastRunAt: highest(
        own.map(({ at }) => at),
        0,
      ),
    });
  }
}

export async function listIfAllowed<T, R>(
  reader: Reader,
  query: Query,
  reduce: (object: T) => R | undefined,
): Promise<R[] | undefined> {
  try {
    return await reader.api.list(query, reduce);
  } catch (error) {
    if (!isForbidden(error)) throw error;
    reader.warnOnce(withoutRights);
    return undefined;
  }
}
