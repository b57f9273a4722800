import pMap from "p-map";
import type { KubeObject } from "../core/model/objects.ts";
import { providerClass as kind, mountReports, sourceId, sourceKinds, type Sources } from "../core/model/source.ts";
import { matchesQuery, namesIn, type SourceQuery } from "../core/selection/source-query.ts";
import { type Mount, toClassSource, toMount, withPod } from "../core/stamp/csi.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy, unique } from "../util/lists.ts";
import { listsFor, parallelLists, type ListScope, type Reader } from "./reader.ts";
import { type PodObject, toPod } from "../core/kinds/pods.ts";
import { listIfAllowed, podResource } from "./pods.ts";

const classes = sourceKinds[kind];

/** Adds to `results` the SecretProviderClasses that are needed, each with the versions that its pods have mounted. */
export async function readProviderClasses(
  reader: Reader,
  listScope: ListScope,
  queries: Map<string, SourceQuery>,
  results: Map<string, Sources>,
): Promise<void> {
  const { api, policy, warnOnce } = reader;
  const needed = [...queries]
    .filter(
      ([, sourceQuery]) =>
        namesIn(sourceQuery, kind).length > 0 || [...sourceQuery.openEnded].some((r) => r.kind === kind),
    )
    .map(([namespace]) => namespace);
  if (needed.length === 0) return;

  const served = api.resources(classes.apiVersion).then((all = []) => all.map(({ name }) => name));
  const read = async (namespace: string | undefined, covered: string[]): Promise<void> => {
    const plurals = await served;
    const [hasReports, hasClasses] = [plurals.includes(mountReports.plural), plurals.includes(classes.plural)];
    if (!hasReports) warnOnce(`--enable-csi-integration: the cluster does not serve ${mountReports.plural}`);
    const [mounts, objects] = await Promise.all([
      hasReports ? api.list({ resource: mountReports, namespace }, toMount) : [],
      hasClasses ? api.list({ resource: classes, namespace, metadataOnly: true }, (each: KubeObject) => each) : [],
    ]);
    const mountsIn = groupBy(mounts, (mount) => mount.namespace);
    const objectsIn = groupBy(objects, ({ metadata }) => metadata.namespace);

    for (const each of covered) {
      const sourceQuery = queries.get(each)!;
      const byClass = groupBy(await withPods(reader, each, mountsIn.get(each) ?? []), ({ className }) => className);
      // Where classes cannot be looked up, none is taken to be missing.
      const assumed = unique([...byClass.keys(), ...namesIn(sourceQuery, kind)]).map((name) => ({
        metadata: { name, namespace: each },
      }));
      for (const object of hasClasses ? (objectsIn.get(each) ?? []) : assumed) {
        const { name } = object.metadata;
        if (!matchesQuery(sourceQuery, { kind, name })) continue;
        results.get(each)!.found.set(sourceId(kind, name), toClassSource(object, byClass.get(name) ?? [], policy));
      }
    }
  };

  const readOrNote = (namespace: string | undefined): Promise<void> => {
    const covered = namespace ? [namespace] : needed;
    return read(namespace, covered).catch((error: unknown) => {
      for (const each of covered) results.get(each)!.unreadable.set(kind, messageOf(error));
    });
  };
  await pMap(listsFor(needed, listScope), readOrNote, { concurrency: parallelLists });
}

/** Only a pod whose name ends in an ordinal can have taken over another pod's report. */
async function withPods(reader: Reader, namespace: string, mounts: Mount[]): Promise<Mount[]> {
  const names = new Set(mounts.filter(({ rotated, pod }) => rotated && /-\d+$/.test(pod)).map(({ pod }) => pod));
  if (names.size === 0) return mounts;
  const pods = await listIfAllowed(reader, { resource: podResource, namespace }, (object: PodObject) =>
    names.has(object.metadata.name) ? toPod(object, []) : undefined,
  );
  const byName = new Map(pods?.map((pod) => [pod.name, pod]));
  return mounts.map((mount) => withPod(mount, byName.get(mount.pod)));
}
