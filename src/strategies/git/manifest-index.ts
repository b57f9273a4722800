import { dirname } from "node:path";
import { deployment } from "../../core/kinds/apps.ts";
import type { KubeObject } from "../../core/model/objects.ts";
import { type Kind, pathOf, type Workload } from "../../core/model/workload.ts";
import { whyNotWritable } from "../../repo/manifests/annotate.ts";
import { ancestry, isInside, readText } from "../../repo/manifests/files.ts";
import { groupOf, isHelmRelease, type Manifest, nameIn, type Scope } from "../../repo/manifests/manifest.ts";
import { objectsIn } from "../../repo/manifests/objects.ts";
import { readManifests, type ReadOptions } from "../../repo/manifests/read.ts";
import { releaseNamespace, type Sync, syncsOf } from "../../repo/manifests/syncs.ts";
import { ManifestError } from "../../repo/manifests/syntax.ts";
import { walk } from "../../repo/manifests/walk.ts";
import { groupBy } from "../../util/lists.ts";
import { abridged, counted } from "../../util/text.ts";

/** The workload's own manifest, or the HelmRelease that makes it. A string is the reason why neither was found. */
export type ManifestLocation = Manifest | string;
export type ManifestIndex = (workload: Workload) => ManifestLocation;

/** Flux puts these on all that a HelmRelease makes. */
const releaseLabels = { name: "helm.toolkit.fluxcd.io/name", namespace: "helm.toolkit.fluxcd.io/namespace" };

/** Reads one cluster's folder and the folders that it deploys. The index stays valid after the clone is removed. */
export async function readManifestIndex(scope: Scope & { root: string }, options: ReadOptions): Promise<ManifestIndex> {
  const { objects, unread } = await readManifests(scope, { ...options, follow: true });
  const [byPath, byObject] = [groupBy(objects, pathOf), groupBy(objects, ({ object }) => object)];
  const isOutside = (manifest: Manifest): boolean => !scope.paths.some((path) => isInside(folderOf(manifest), path));
  const deployers = objects.some(isOutside) ? deployersIn(scope) : undefined;

  const whyShared = (manifest: Manifest): string | undefined => {
    const namespaces = byObject.get(manifest.object)!.map(({ namespace }) => namespace);
    if (namespaces.length > 1)
      return `${manifest.where} is deployed to ${abridged(namespaces)}, which would all restart`;
    // Only --git-path itself is known to serve this cluster alone.
    const folders = isOutside(manifest) ? [...ancestry(folderOf(manifest))] : [];
    const users = folders.map((folder) => deployers?.get(folder)).find(Boolean) ?? [];
    return users.length > 1 ? `${manifest.where} is shared by ${abridged(users.map(({ by }) => by.where))}` : undefined;
  };

  const gaps =
    unread[0] &&
    `; ${counted(unread.length, "path")} could not be read, such as ${unread[0].where}: ${unread[0].reason}`;
  const find = ({ path, description = path, accepts }: ManifestQuery): ManifestLocation => {
    const [manifest, ...others] = (byPath.get(path) ?? []).filter(accepts);
    if (!manifest) return `nothing under --git-path renders to ${description}${gaps ?? ""}`;
    const places = abridged([manifest, ...others].map(({ where }) => where));
    return others.length === 0 ? manifest : `${path} is in each of ${places}, and one --git-path serves one cluster`;
  };
  return (workload) => {
    const own = find(queryFor(workload));
    const place =
      workload.ownStrategy === "lender" && typeof own !== "string" ? referencedManifest(workload, own, find) : own;
    return typeof place === "string" ? place : (whyNotWritable(place) ?? whyShared(place) ?? place);
  };
}

/** A Rollout with a `workloadRef` has its pod template in a Deployment. */
function referencedManifest(
  { kind, namespace }: Workload,
  own: Manifest,
  find: (query: ManifestQuery) => ManifestLocation,
): ManifestLocation {
  const target = kind.workloadRef?.targetOf({ spec: {}, ...own.object } as unknown as KubeObject);
  if (target?.resource !== deployment.resource) return `${own.where} names no Deployment as its workloadRef`;
  return find({
    path: pathOf({ kind: deployment.name, namespace, name: target.name }),
    accepts: inGroupOf(deployment),
  });
}

function inGroupOf({ resource }: Kind): ManifestQuery["accepts"] {
  return ({ apiVersion }) => groupOf(apiVersion) === groupOf(resource.apiVersion);
}

interface ManifestQuery {
  path: string;
  description?: string;
  accepts: (manifest: Manifest) => boolean;
}

function queryFor({ kind, namespace, name, labels = {} }: Workload): ManifestQuery {
  const release = { kind: "HelmRelease", name: labels[releaseLabels.name], namespace: labels[releaseLabels.namespace] };
  if (release.name === undefined)
    return { path: pathOf({ kind: kind.name, namespace, name }), accepts: inGroupOf(kind) };
  const path = pathOf({ ...release, name: release.name, namespace: release.namespace ?? namespace });
  return {
    path,
    description: `${path} with a chart that installs into ${namespace}`,
    // A tenant can set any label, and must not have another's release edited.
    accepts: (manifest) => isHelmRelease(manifest) && releaseNamespace(manifest) === namespace,
  };
}

function folderOf({ origin }: Manifest): string {
  return origin.type === "file" ? dirname(origin.file) : origin.folder;
}

/** The Flux Kustomizations and Argo CD Applications of every cluster in the repository, by the folder that they deploy. */
export function deployersIn(scope: Scope & { root: string }): Map<string, Sync[]> {
  const declaredIn = (file: string): Manifest[] => {
    const where = nameIn(scope, file);
    try {
      const { text } = readText(file, where);
      const isWorthParsing = /kustomize\.toolkit\.fluxcd\.io\/v|argoproj\.io\/v/.test(text);
      return isWorthParsing ? objectsIn(text, { where, file, namespace: "" }) : [];
    } catch (error) {
      if (error instanceof ManifestError) return [];
      throw error;
    }
  };
  const declared = walk([scope.root], [scope.root]).files.flatMap(declaredIn);
  const syncs = declared.flatMap((manifest) => syncsOf(manifest, scope.root));
  return groupBy(syncs, ({ folder }) => folder);
}
