import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isInside } from "../manifests/files.ts";
import { isRemoteUrl, pathsIn } from "../manifests/kustomization.ts";
import { kustomize, RenderError, Unavailable } from "../manifests/render.ts";
import { parseDocuments } from "../manifests/syntax.ts";
import { dig, type Fields, fieldsAt, listAt, textAt } from "../manifests/tree.ts";
import { parseOutput, type Plan, type Target, textOf } from "./build.ts";
import { type Chart, chartInputs, renderChart } from "./helm.ts";
import { withoutKsops } from "./ksops.ts";
import { mapPaths, pluginFields } from "./kustomize-paths.ts";
import type { RemoteSources } from "./remote.ts";
import type { Revision } from "./revision.ts";
import { repositoryOf } from "./trust.ts";

// Kustomize builds a staged copy of each kustomization, which holds the files that it names and nothing else. The copy
// lets a controller's settings be applied without editing the folder. It also lets a kustomization use files outside
// its folder, as Flux allows, while kustomize keeps the restriction that stops it from reading outside the checkout.

/** A folder, and the kustomization that it is built with, which may differ from the one in the folder. */
export interface Layer {
  folder: string;
  kustomization: Fields;
}

/** The kustomization in a folder, if it has one. */
export function layerAt(revision: Revision, folder: string): Layer | undefined {
  const file = revision.kustomizations.at(folder)?.file;
  return file === undefined ? undefined : { folder, kustomization: fieldsAt(revision.document(file)) };
}

export function planKustomize(revision: Revision, top: Layer, target: Target, remotes: RemoteSources): Plan {
  const layers = new Map([[top.folder, top]]);
  const [paths, files, charts]: [string[], string[], ReturnType<typeof chartInputs>[]] = [[], [], []];
  const urls: string[] = [];
  let [hasCharts, isIncomplete] = [false, false];

  for (const layer of layers.values()) {
    const { folder, kustomization, read } = prepared(revision, layer, remotes);
    files.push(...[revision.kustomizations.at(folder)?.file ?? []].flat());
    paths.push(...read);
    if (hasPlugins(layer)) paths.push(folder);
    urls.push(...urlsOfPlugins(revision, { folder, kustomization }));
    mapPaths(kustomization, (name) => {
      if (isRemoteUrl(name)) return (urls.push(name), name);
      const path = revision.resolve(folder, name);
      const base = layerAt(revision, path);
      if (!base) files.push(path);
      else if (!layers.has(path)) layers.set(path, base);
      isIncomplete ||= !base && revision.typeOf(path) !== "file";
      return name;
    });
    for (const entry of listAt(kustomization, "helmCharts")) {
      hasCharts = true;
      const local = localChart(revision, layer, entry);
      if (local) charts.push(chartInputs(local));
    }
  }

  const hasRemoteBase = urls.length > 0;
  const build = (): Promise<string> => {
    for (const url of urls) remotes.guard(repositoryOf(url));
    if (hasRemoteBase && remotes.offline) throw new Unavailable("it has a remote base, and --offline is set");
    return buildLayer(revision, top, remotes).catch((error: Error) => {
      if (error instanceof RenderError && /plugins disabled|unable to (find|load) plugin/.test(error.message))
        throw new Unavailable("it uses a kustomize plugin, and plugins are not run");
      const isFetch =
        hasRemoteBase && error instanceof RenderError && /https?:|git fetch|unable to access|ssh/.test(error.message);
      throw isFetch ? new Unavailable(`a remote base could not be fetched: ${error.message}`) : error;
    });
  };
  const key = `kustomize ${top.folder} ${JSON.stringify(top.kustomization)}`;
  return {
    tool: hasCharts ? "helm" : "kustomize",
    paths: [...paths, ...files, ...charts.flatMap(({ files }) => files)],
    folders: [...layers.keys(), ...charts.flatMap(({ folders }) => folders)],
    text: () =>
      [JSON.stringify(top.kustomization), textOf(revision, files), ...charts.map(({ text }) => text())].join("\n"),
    isRemote: hasRemoteBase,
    setsNamespace: textAt(top.kustomization, "namespace") !== undefined,
    // A folder that is plainly broken is built so that the report can mention it.
    always: isIncomplete,
    // Flux substitutes variables after the build, so one build serves any variables. A chart's output may vary.
    render: async () => ({
      objects: parseOutput(await (hasCharts ? build() : revision.workspace.once(key, build)), target),
    }),
  };
}

async function buildLayer(revision: Revision, top: Layer, remotes: RemoteSources): Promise<string> {
  const { tools } = revision.workspace;
  // A user who turns plugins on lets them read any file, and they expect to run in the real folder.
  const runsPlugins = tools.kustomizeArgs.includes("--enable-alpha-plugins");
  const isUnedited = top.kustomization === layerAt(revision, top.folder)?.kustomization;
  if (!runsPlugins || !isUnedited) return kustomize(await stage(revision, top, remotes, []), tools);
  revision.writeOut();
  return kustomize(top.folder, tools);
}

async function stage(revision: Revision, given: Layer, remotes: RemoteSources, parents: string[]): Promise<string> {
  const layer = prepared(revision, given, remotes);
  const { folder } = layer;
  if (parents.includes(folder)) throw new RenderError(`${revision.nameOf(folder)} includes itself`);
  const copy = revision.workspace.folder(revision.nameOf(folder));
  // The configuration of a built-in plugin can name more files, anywhere in the folder.
  if (hasPlugins(layer)) revision.files.copy(folder, copy);

  const bases = new Map<string, string>();
  const names: string[] = [];
  mapPaths(layer.kustomization, (name) => (names.push(name), name));
  for (const name of names.filter((each) => !isRemoteUrl(each))) {
    const base = layerAt(revision, revision.resolve(folder, name));
    if (base) bases.set(name, relative(copy, await stage(revision, base, remotes, [...parents, folder])));
  }

  let outside = 0;
  const { helmCharts, helmGlobals, ...staged } = mapPaths(layer.kustomization, (name) => {
    if (isRemoteUrl(name) || bases.has(name)) return bases.get(name) ?? name;
    const file = revision.existing(revision.resolve(folder, name));
    if (revision.typeOf(file) === "folder") throw new RenderError(`${revision.nameOf(file)} has no kustomization`);
    // The file name is kept, since it is the key in a generated ConfigMap.
    const isPlain = isInside(file, folder) && basename(file) === basename(name);
    const local = isPlain ? relative(folder, file) : `.outside-${++outside}/${basename(name)}`;
    mkdirSync(dirname(join(copy, local)), { recursive: true });
    revision.files.copy(file, join(copy, local));
    return `./${local}`;
  });
  for (const [index, entry] of listAt(layer.kustomization, "helmCharts").entries()) {
    writeFileSync(join(copy, `.chart-${index}.yaml`), await inflate(revision, layer, entry, remotes));
    staged.resources = [...listAt(staged, "resources"), `.chart-${index}.yaml`];
  }
  // Kustomize refuses a kustomization that is empty, and Flux does not.
  const text = JSON.stringify({ resources: [], buildMetadata: [], ...staged });
  writeFileSync(join(copy, basename(revision.kustomizations.at(folder)?.file ?? "kustomization.yaml")), text);
  return copy;
}

/** Renders an entry of `helmCharts`. Kustomize would fetch it on every build, and lets the entry pass flags to Helm. */
async function inflate(revision: Revision, layer: Layer, entry: unknown, remotes: RemoteSources): Promise<string> {
  const [name, repository, version] = ["name", "repo", "version"].map((key) => textAt(entry, key));
  let chart = localChart(revision, layer, entry);
  if (!chart) {
    const fetched = await remotes.chart({ repository: repository ?? "", name, version });
    chart = { revision: fetched, folder: fetched.root };
  }
  const fileAt = (path: unknown): { text: string } => {
    if (isRemoteUrl(String(path))) throw new Unavailable("a values file of its helmCharts is a URL");
    return { text: revision.text(revision.existing(revision.resolve(layer.folder, String(path)))) };
  };
  const file = [textAt(entry, "valuesFile") ?? []].flat().map(fileAt);
  const inline = [{ text: JSON.stringify(fieldsAt(entry, "valuesInline")) }];
  const ordered = { merge: [...inline, ...file], replace: inline }[textAt(entry, "valuesMerge") ?? ""];
  return renderChart(
    chart,
    {
      name: textAt(entry, "releaseName") ?? "release-name",
      namespace: textAt(entry, "namespace") ?? textAt(layer.kustomization, "namespace") ?? "default",
      values: [...(ordered ?? [...file, ...inline]), ...listAt(entry, "additionalValuesFiles").map(fileAt)],
      flags: [
        ...listAt(entry, "apiVersions").map((each) => `--api-versions=${String(each)}`),
        ...[textAt(entry, "kubeVersion") ?? []].flat().map((each) => `--kube-version=${each}`),
        ...(dig(entry, "skipHooks") === true ? ["--no-hooks"] : []),
      ],
    },
    remotes,
  );
}

function localChart(revision: Revision, { folder, kustomization }: Layer, entry: unknown): Chart | undefined {
  const [name = "", repository, version] = ["name", "repo", "version"].map((key) => textAt(entry, key));
  const home = textAt(kustomization, "helmGlobals", "chartHome") ?? "charts";
  const chart = revision.resolve(folder, join(home, repository && version ? `${name}-${version}` : "", name));
  return repository === undefined || revision.typeOf(chart) ? { revision, folder: chart } : undefined;
}

/** The layer as it is built here, and the files that were read to make it so. */
function prepared(
  revision: Revision,
  { folder, kustomization }: Layer,
  remotes: RemoteSources,
): Layer & { read: string[] } {
  const { read, ...plain } = withoutKsops(revision, folder, kustomization);
  return { ...withOwnUrlsAsPaths(revision, { folder, ...plain }, remotes), read };
}

/** A remote base in this same repository will have the change once it is merged, so it is taken from each revision. */
function withOwnUrlsAsPaths(revision: Revision, { folder, kustomization }: Layer, remotes: RemoteSources): Layer {
  const localize = (name: string): string => {
    const path = isRemoteUrl(name) ? remotes.localPath(name) : undefined;
    return path === undefined ? name : relative(folder, revision.fromRoot(path)) || ".";
  };
  return { folder, kustomization: mapPaths(kustomization, localize) };
}

/** The configuration of a built-in plugin can name files, and kustomize downloads one that is a URL. */
function urlsOfPlugins(revision: Revision, { folder, kustomization }: Layer): string[] {
  const entries = pluginFields.flatMap((field) => listAt(kustomization, field)).map(String);
  const texts = entries.flatMap((entry) => {
    if (isRemoteUrl(entry) || /\n|^\s*\{/.test(entry)) return entry;
    const path = revision.resolve(folder, entry);
    return [path, ...revision.filesIn(path).filter((file) => /\.ya?ml$/.test(file))].map((file) =>
      revision.textOrEmpty(file),
    );
  });
  return texts
    .flatMap((text) => parseDocuments(text, revision.nameOf(folder)))
    .flatMap(({ value }) => pathsIn(value).filter(isRemoteUrl));
}

function hasPlugins({ kustomization }: Layer): boolean {
  return pluginFields.some((field) => listAt(kustomization, field).length > 0);
}

/** Flux's and Argo CD's `images` replace the entry with the same name, and otherwise add one. */
export function withImages(kustomization: Fields, images: Fields[]): unknown[] {
  const byName = new Map(listAt(kustomization, "images").map((image) => [textAt(image, "name"), fieldsAt(image)]));
  for (const image of images) {
    const { newTag, digest, ...earlier } = byName.get(textAt(image, "name")) ?? {};
    const version = image.newTag || image.digest ? {} : { newTag, digest };
    byName.set(textAt(image, "name"), { ...earlier, ...version, ...image });
  }
  return [...byName.values()];
}

/** Patches the output of Helm, as a Flux post-renderer does. */
export async function postRender(revision: Revision, input: string, settings: unknown): Promise<string> {
  const folder = revision.workspace.folder();
  const patches = listAt(settings, "patches").map((each) => ({
    patch: dig(each, "patch"),
    target: dig(each, "target"),
  }));
  const kustomization = { resources: ["helm-output.yaml"], patches, images: listAt(settings, "images") };
  writeFileSync(join(folder, "helm-output.yaml"), input);
  writeFileSync(join(folder, "kustomization.yaml"), JSON.stringify(kustomization));
  return kustomize(folder, revision.workspace.tools);
}
