import { sourceId } from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import { unknownPart } from "../repo/gitops/flux/references.ts";
import type { Manifest } from "../repo/manifests/manifest.ts";
import { dig } from "../repo/manifests/tree.ts";
import { entryOf, groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import type { Inventory } from "./inventory.ts";
import { namedSources } from "./review.ts";
import type { SourceManifest } from "./sources.ts";

// A workload finds a source by namespace and name. Where one of those is only assumed, or holds a variable whose value
// is not known, a source that does not match here may still be the one that the workload gets in the cluster.

export interface Lookalike {
  manifest: Manifest;
  reason: string;
  /** `--namespace` would settle it. */
  needsNamespace: boolean;
}

/** Reflector, Replicator and Config Syncer copy a source with such an annotation to other namespaces. */
const copiedKey = /\/(reflection-allowed|replication-allowed|replicate-to(-matching)?)$|^kubed\.appscode\.com\/sync$/;

/** The sources whose users cannot be told, each once. */
export function lookalikesIn({ workloads, sources, catalog }: Inventory, hasNamespace: boolean): Lookalike[] {
  const idOf = ({ kind, object }: SourceManifest): string => sourceId(kind, object.metadata.name);
  const isAssumed = ({ deployer, object, isNamespaceAssumed }: Manifest): boolean =>
    !hasNamespace && !deployer && (isNamespaceAssumed ?? !dig(object, "metadata", "namespace"));
  const byId = groupBy(sources, idOf);
  const users = new Map<SourceManifest, Manifest[]>();

  for (const workload of workloads.filter(({ managed }) => managed)) {
    const { manifest } = workload;
    const mayShareNamespace = (other: Manifest): boolean =>
      other.namespace === manifest.namespace ||
      isAssumed(other) !== isAssumed(manifest) ||
      unknownPart.test(manifest.namespace);
    for (const id of namedSources(workload).filter((each) => catalog.named(manifest.namespace, each).length === 0)) {
      const [start = "", ...rest] = id.split(unknownPart);
      const fits = (other: string): boolean => other.startsWith(start) && other.endsWith(rest.at(-1)!);
      const candidates = rest.length > 0 ? sources.filter((each) => fits(idOf(each))) : (byId.get(id) ?? []);
      for (const source of candidates.filter((each) => mayShareNamespace(each.manifest)))
        entryOf(users, source, () => []).push(manifest);
    }
  }

  return sources.flatMap((source): Lookalike[] => {
    const [{ manifest }, id, found] = [source, idOf(source), users.get(source)];
    if (unknownPart.test(`${manifest.namespace} ${id}`)) {
      const reason = `the name or the namespace of ${id} holds a variable whose value is not known, so its users are not known`;
      return [{ manifest, reason, needsNamespace: false }];
    }
    const copier = Object.keys(source.object.metadata.annotations ?? {}).find((key) => copiedKey.test(key));
    if (copier)
      return [{ manifest, reason: `${id} has ${copier}, and its copies are not followed`, needsNamespace: false }];
    if (!found) return [];
    const needsNamespace = found.some((user) => isAssumed(user) !== isAssumed(manifest));
    const doubt = needsNamespace
      ? "a namespace is not known; set --namespace"
      : "a name there holds a variable whose value is not known";
    const reason = `${id} in ${manifest.namespace} may be used by ${abridged(unique(found.map(pathOf)))}, since ${doubt}`;
    return [{ manifest, reason, needsNamespace }];
  });
}

export function namespaceWarnings(lookalikes: Lookalike[]): string[] {
  return lookalikes
    .filter(({ needsNamespace }) => needsNamespace)
    .map(({ manifest, reason }) => `${manifest.where}: ${reason}`);
}
