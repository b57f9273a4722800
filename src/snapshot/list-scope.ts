import type { KubeObject } from "../core/model/objects.ts";
import { selects } from "../core/model/selector.ts";
import { type ListScope, manyNamespaces, type Reader } from "./reader.ts";

const namespacesResource = { apiVersion: "v1", plural: "namespaces" };

/** The scope's namespaces, or those of them that are in `only`. */
export async function listScopeOf({ api, scope }: Reader, only?: readonly string[]): Promise<ListScope> {
  const { namespaces, ignoredNamespaces, namespaceSelector } = scope;
  const all =
    namespaceSelector &&
    (await api.list({ resource: namespacesResource, metadataOnly: true }, ({ metadata }: KubeObject) => ({
      name: metadata.name,
      selected: selects(namespaceSelector, metadata.labels),
    })));
  const selected = all?.filter((namespace) => namespace.selected).map(({ name }) => name);

  const limits = [only, namespaces, selected].flatMap((names) => (names ? [new Set(names)] : []));
  const includes = (name: string): boolean => !ignoredNamespaces.includes(name) && limits.every((set) => set.has(name));
  const named = limits[0] && [...limits[0]].filter(includes);
  // A selector that takes a small share of a large cluster is how passes are split, and must not read the rest.
  const clusterWide = !namespaces && (!named || named.length > Math.max(manyNamespaces, (all?.length ?? 0) / 2));
  return { namespaces: clusterWide ? undefined : named, includes };
}
