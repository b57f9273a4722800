import { basename, join } from "node:path";
import { isInside } from "../manifests/files.ts";
import { textAt } from "../manifests/tree.ts";
import { isLibraryChart, walk } from "../manifests/walk.ts";
import { type Build, type BuildContext, type Plan, planFiles } from "./build.ts";
import { planChart } from "./helm.ts";
import { layerAt, planKustomize } from "./kustomize.ts";

/** A file, overlay or chart that is rendered by itself, unless it turns out that a controller deploys it. */
export interface EntryPoint {
  path: string;
  isFile: boolean;
  build: Build;
  /** How many entry points it deployed when it was last followed, itself included. */
  weight: number;
}

export function findEntryPoints(
  paths: string[],
  { revision, remotes, namespace, helmValues }: Omit<BuildContext, "lookup">,
): EntryPoint[] {
  const { root, kustomizations } = revision;
  const listing = walk(paths, [root], { files: revision.files });
  const all = listing.kustomizations.flatMap((folder) => kustomizations.at(folder) ?? []);
  const { ownsFile, ownsChart } = kustomizations.ownership(all);
  const entryPoint = (path: string, plan: (target: Pick<Build, "where" | "namespace">) => Plan): EntryPoint => {
    const target = { where: revision.nameOf(path), namespace };
    return {
      path,
      isFile: revision.typeOf(path) === "file",
      weight: 1,
      build: { ...target, settings: null, plan: () => plan(target) },
    };
  };

  const files = listing.files
    .filter((file) => paths.includes(file) || !ownsFile(file))
    .map((file) => entryPoint(file, () => planFiles(revision, [file], namespace, paths.includes(file))));
  const overlays = kustomizations
    .overlays(all)
    .map(({ folder }) =>
      entryPoint(folder, (target) => planKustomize(revision, layerAt(revision, folder)!, target, remotes)),
    );
  const charts = listing.charts
    .filter((chart) => !ownsChart(chart) && !isLibraryChart(revision.textOrEmpty(join(chart, "Chart.yaml"))))
    .map((folder) =>
      entryPoint(folder, (target) => {
        // The folder of a chart at the top of a repository is a temporary one, so the name comes from Chart.yaml.
        const name = textAt(revision.document(join(folder, "Chart.yaml")), "name") ?? basename(folder);
        const values = helmValues(folder).map((file) =>
          isInside(file, root) ? { file } : { text: revision.text(file) },
        );
        const release = { name: name.toLowerCase().replaceAll("_", "-").slice(0, 53), namespace, values };
        return planChart({ revision, folder }, release, target, remotes);
      }),
    );
  return [...files, ...overlays, ...charts];
}
