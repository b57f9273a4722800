import { deployment } from "../core/kinds/apps.ts";
import { pathOf } from "../core/model/workload.ts";
import type { CompareOptions } from "../repo/gitops/compare.ts";
import { productsOf } from "../repo/gitops/producers.ts";
import type { Search } from "../repo/gitops/reach.ts";
import type { Manifest, ObjectRef } from "../repo/manifests/manifest.ts";
import { noManifests } from "../repo/manifests/read.ts";
import { textAt } from "../repo/manifests/tree.ts";
import type { DiffPolicy } from "./changes.ts";
import { type Inventory, inventoryOf } from "./inventory.ts";
import { namedSources, refOf } from "./review.ts";
import { templateSourcesOf } from "./sources.ts";

/** What else `diff` must render to judge the objects that changed: who uses them, and who provides what they name. */
export function searchesFor(policy: DiffPolicy): CompareOptions["searches"] {
  const read = (objects: Manifest[]): Inventory => inventoryOf({ ...noManifests(), objects }, policy);
  const search =
    (purpose: Search["for"]) =>
    ({ kind, namespace, name }: ObjectRef): Search => ({ kind, namespace, name, for: purpose });

  return (changed, all) => {
    const [before, after] = [read(changed.before), read(changed.after)];
    const objects = [...changed.before, ...changed.after];
    const productsIn = (manifest: Manifest): ObjectRef[] =>
      productsOf(manifest, policy.producers).map((product) => ({ ...product, namespace: manifest.namespace }));
    const paths = new Set([...objects, ...objects.flatMap(productsIn)].map(pathOf));
    const templated = all.filter((manifest) =>
      templateSourcesOf(manifest).some(({ id }) => paths.has(pathOf(refOf(manifest.namespace, id)))),
    );
    const removed = before.workloads.map(({ manifest }) => manifest).filter((each) => !after.byPath.has(pathOf(each)));

    const provided = after.workloads.flatMap((workload) => {
      const { manifest, managed } = workload;
      const earlier = before.byPath.get(pathOf(manifest)) ?? [];
      const isOld = (id: string): boolean =>
        earlier.length > 0 &&
        earlier.every((old) => [...namedSources(old), ...(old.managed?.settings.after ?? [])].includes(id));
      const names = managed ? [...namedSources(workload), ...(managed.settings.after ?? [])] : [];
      return names.filter((id) => !isOld(id)).map((id) => refOf(manifest.namespace, id));
    });
    const workloadRefs = all.flatMap(({ object, namespace }) => {
      const name = textAt(object, "spec", "workloadRef", "name");
      return name ? { kind: deployment.name, namespace, name } : [];
    });
    return [
      ...[...[...objects, ...templated].flatMap(productsIn), ...removed].map(search("users")),
      ...[...provided, ...workloadRefs].map(search("provider")),
    ];
  };
}
