import { basename, join } from "node:path";
import { isInside } from "../manifests/files.ts";
import type { Manifest } from "../manifests/manifest.ts";
import { textAt } from "../manifests/tree.ts";
import { isLibraryChart, walk } from "../manifests/walk.ts";
import { type Build, type BuildContext, type Gap, type Plan, planFiles, type Target } from "./build.ts";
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
  const entryPoint = (path: string, plan: (target: Target) => Plan, gaps?: Gap[]): EntryPoint => {
    const target = { where: revision.nameOf(path), namespace };
    return {
      path,
      isFile: revision.typeOf(path) === "file",
      weight: 1,
      build: { ...target, settings: null, gaps, plan: () => plan(target) },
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
  const planLoneChart = (folder: string, target: Target): Plan => {
    // The folder of a chart at the top of a repository is a temporary one, so the name comes from Chart.yaml.
    const name = textAt(revision.document(join(folder, "Chart.yaml")), "name") ?? basename(folder);
    const values = helmValues(folder).map((file) => (isInside(file, root) ? { file } : { text: revision.text(file) }));
    const release = { name: name.toLowerCase().replaceAll("_", "-").slice(0, 53), namespace, values };
    const plan = planChart({ revision, folder }, release, target, remotes);
    // A template may write out the release's namespace, which is only a guess here.
    const marked = (each: Manifest): Manifest => ({ ...each, isNamespaceAssumed: each.namespace === namespace });
    return { ...plan, render: async () => ({ objects: (await plan.render()).objects.map(marked) }) };
  };
  const installers = revision.names.filter((name) => installerFile.test(name));
  const gapsOf = (folder: string): Gap[] =>
    installers
      .filter(
        (name) =>
          isInside(join(root, name), folder) || revision.textOrEmpty(join(root, name)).includes(basename(folder)),
      )
      .map((name) => ({ reason: `it was rendered without the values in ${name}, which Restamp does not read` }));
  const charts = listing.charts
    .filter((chart) => !ownsChart(chart) && !isLibraryChart(revision.textOrEmpty(join(chart, "Chart.yaml"))))
    .map((folder) => entryPoint(folder, (target) => planLoneChart(folder, target), gapsOf(folder)));
  return [...files, ...overlays, ...charts];
}

/** The files in which Helmfile, Fleet, Skaffold and Terraform install a chart with values of their own. */
const installerFile = /(^|\/)(helmfile[^/]*(\/[^/]*)?|fleet|skaffold)\.ya?ml(\.gotmpl)?$|\.tf$/;
