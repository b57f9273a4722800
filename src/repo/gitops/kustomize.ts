import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { withoutUser } from "../git/process.ts";
import { isInside } from "../manifests/files.ts";
import { isRemoteUrl } from "../manifests/kustomization.ts";
import { kustomize, RenderError, Unavailable } from "../manifests/render.ts";
import { dig, type Fields, fieldsAt, listAt, textAt } from "../manifests/tree.ts";
import { parseOutput, type Plan, type Target, textOf } from "./build.ts";
import { type Chart, chartInputs, renderChart } from "./helm.ts";
import { withoutKsops } from "./ksops.ts";
import { mapPaths, pluginFields } from "./kustomize-paths.ts";
import { allowDownload, allowDownloadsOf, fetchBase, isRemoteFile } from "./remote-base.ts";
import type { RemoteSources } from "./remote.ts";
import type { Revision } from "./revision.ts";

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
    if (pluginsOf(layer).length > 0) paths.push(folder);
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
    return buildLayer(revision, top, urls, remotes).catch((error: Error) => {
      if (error instanceof RenderError && /plugins disabled|unable to (find|load) plugin/.test(error.message))
        throw new Unavailable("it uses a kustomize plugin, and plugins are not run");
      const isFetch =
        hasRemoteBase &&
        error instanceof RenderError &&
        !(error instanceof Unavailable) &&
        /https?:|git fetch|unable to access|ssh/.test(error.message);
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

async function buildLayer(revision: Revision, top: Layer, urls: string[], remotes: RemoteSources): Promise<string> {
  const { tools } = revision.workspace;
  // A user who turns plugins on lets them read any file, and they expect to run in the real folder.
  const runsPlugins = tools.kustomizeArgs.includes("--enable-alpha-plugins");
  const isUnedited = top.kustomization === layerAt(revision, top.folder)?.kustomization;
  if (!runsPlugins || !isUnedited) return buildStaged(revision, await stage(revision, top, remotes, []));
  for (const url of urls) allowDownload(url, remotes);
  revision.writeOut();
  return kustomize(top.folder, tools);
}

/** Every remote base is staged too, so kustomize has no need of Git. */
function buildStaged({ workspace: { tools } }: Revision, folder: string): Promise<string> {
  return kustomize(folder, { ...tools, env: { ...tools.env, GIT_ALLOW_PROTOCOL: "none" } });
}

async function stage(revision: Revision, given: Layer, remotes: RemoteSources, parents: string[]): Promise<string> {
  const layer = prepared(revision, given, remotes);
  const { folder } = layer;
  if (parents.includes(folder)) throw new RenderError(`${revision.nameOf(folder)} includes itself`);
  const copy = revision.workspace.folder(revision.nameOf(folder));
  // The configuration of a built-in plugin can name more files, anywhere in the folder.
  if (pluginsOf(layer).length > 0) revision.files.copy(folder, copy);

  const bases = new Map<string, string>();
  const names: string[] = [];
  mapPaths(layer.kustomization, (name) => (names.push(name), name));
  for (const name of names) {
    if (isRemoteFile(name)) {
      allowDownload(name, remotes);
      continue;
    }
    const place = isRemoteUrl(name)
      ? await fetchBase(name, remotes)
      : { revision, folder: revision.resolve(folder, name) };
    const base = layerAt(place.revision, place.folder);
    if (base) bases.set(name, relative(copy, await stage(place.revision, base, remotes, [...parents, folder])));
    else if (isRemoteUrl(name)) throw new RenderError(`${withoutUser(name)} has no kustomization`);
  }
  for (const entry of pluginsOf(layer)) {
    if (isRemoteFile(entry)) throw new Unavailable("the configuration of one of its plugins is a URL");
    const configuration = bases.has(entry)
      ? await buildStaged(revision, join(copy, bases.get(entry)!))
      : names.includes(entry)
        ? revision.text(revision.resolve(folder, entry))
        : entry;
    allowDownloadsOf(configuration, revision.nameOf(folder), remotes);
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

/** Each is a file, a folder or a configuration that is written in place. Kustomize ignores the case of a field's name. */
function pluginsOf({ kustomization }: Layer): string[] {
  const fields = Object.keys(kustomization).filter((field) => pluginFields.includes(field.toUpperCase().toLowerCase()));
  return fields.flatMap((field) => listAt(kustomization, field)).map(String);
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
