import { dirname, join } from "node:path";
import { groupBy, unique } from "../../util/lists.ts";
import { ancestry, isInside, realPath } from "./files.ts";
import { isApplication, isHelmRelease, isKind, type Manifest } from "./manifest.ts";
import { dig, listAt, textAt } from "./tree.ts";

/** A Flux Kustomization, HelmRelease or Argo CD Application that deploys a folder of this repository. */
export interface Sync {
  by: Manifest;
  folder: string;
  /** Whether subfolders go too, if the folder has no kustomization. */
  recursive: boolean;
  /** Replaces every object's namespace. */
  forcedNamespace?: string;
  /** For the objects that name none. */
  defaultNamespace?: string;
}

/** The folders under `root` that an object deploys. A folder that does not exist is assumed to be in another repository. */
export function syncsOf(by: Manifest, root: string): Sync[] {
  const spec = dig(by.object, "spec");
  const local = (...path: string[]): string[] => {
    const found = realPath(join(root, ...path));
    return found !== undefined && isInside(found, root) ? [found] : [];
  };

  if (isKind(by, "kustomize.toolkit.fluxcd.io", "Kustomization")) {
    const forcedNamespace = textAt(spec, "targetNamespace");
    return pathAt(spec, "path").flatMap((path) =>
      local(path).map((folder) => ({ by, folder, recursive: true, forcedNamespace })),
    );
  }

  if (isHelmRelease(by) && textAt(spec, "chart", "spec", "sourceRef", "kind") === "GitRepository") {
    return pathAt(spec, "chart", "spec", "chart").flatMap((path) =>
      local(path).map((folder) => ({ by, folder, recursive: false })),
    );
  }

  return (isApplication(by) ? sourcesOf(by) : []).flatMap((source) =>
    pathAt(source, "path").flatMap((path) =>
      local(path).map((folder) => ({
        by,
        folder,
        recursive: dig(source, "directory", "recurse") === true,
        forcedNamespace: textAt(source, "kustomize", "namespace"),
        defaultNamespace: textAt(spec, "destination", "namespace"),
      })),
    ),
  );
}

/** Each object once for every namespace that it is synced to, or unchanged if nothing syncs its folder. */
export function withSyncNamespaces(
  objects: readonly Manifest[],
  syncs: readonly Sync[],
  isOverlay: (folder: string) => boolean,
): Manifest[] {
  const byFolder = groupBy(syncs, ({ folder }) => folder);
  const applying = (start: string): Sync[] => {
    for (const folder of ancestry(start)) {
      const here = byFolder
        .get(folder)
        ?.filter(({ recursive }) => folder === start || (recursive && !isOverlay(folder)));
      if (here?.length) return here;
    }
    return [];
  };
  return objects.flatMap((manifest) => {
    const { origin, object } = manifest;
    const own = textAt(object, "metadata", "namespace");
    const namespaces = applying(origin.type === "file" ? dirname(origin.file) : origin.folder).map(
      ({ forcedNamespace, defaultNamespace }) => forcedNamespace ?? own ?? defaultNamespace ?? manifest.namespace,
    );
    return namespaces.length === 0 ? manifest : unique(namespaces).map((namespace) => ({ ...manifest, namespace }));
  });
}

export function sourcesOf({ object }: Manifest): unknown[] {
  const sources = listAt(object, "spec", "sources");
  return sources.length > 0 ? sources : [dig(object, "spec", "source")];
}

/** The namespace that a HelmRelease or an Application installs into. */
export function releaseNamespace({ object, namespace }: Manifest): string {
  return textAt(object, "spec", "targetNamespace") ?? textAt(object, "spec", "destination", "namespace") ?? namespace;
}

/** Ignores a path to the root, which exists in every repository and so does not identify this one. */
function pathAt(value: unknown, ...keys: string[]): string[] {
  const path = textAt(value, ...keys);
  return path === undefined || /^[./]*$/.test(path) ? [] : [path];
}
