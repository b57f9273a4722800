import { hash } from "node:crypto";
import { dirname, join, relative } from "node:path";
import ignore from "ignore";
import { stringify } from "yaml";
import { ancestry, isInside } from "../manifests/files.ts";
import type { Manifest } from "../manifests/manifest.ts";
import { isCiphertext, isEncrypted, looksLikeManifest, objectsIn } from "../manifests/objects.ts";
import { RenderError } from "../manifests/render.ts";
import { releaseNamespace } from "../manifests/syncs.ts";
import { dig, type Fields, fieldsAt, listAt, textAt, withValue } from "../manifests/tree.ts";
import {
  type Build,
  type BuildContext,
  failing,
  type Gap,
  parseOutput,
  type Plan,
  planFiles,
  remotePlan,
  type Target,
  Unavailable,
} from "./build.ts";
import { envsubst, type Variables } from "./envsubst.ts";
import { type Chart, planChart, type Release, renderChart } from "./helm.ts";
import { layerAt, planKustomize, postRender, withImages } from "./kustomize.ts";
import type { GitRef } from "./remote.ts";
import type { Revision } from "./revision.ts";

/** What kustomize-controller applies for a Kustomization. */
export function kustomizationBuild(by: Manifest, context: BuildContext): Build {
  const { revision, remotes } = context;
  const spec = fieldsAt(by.object, "spec");
  const path = textAt(spec, "path") ?? ".";
  const source = sourceOf(by, spec.sourceRef, context);
  const gitRef = gitRefOf(source);
  const isLocal = remotes.isLocal(gitRef, path, revision);
  const { variables, values, gaps } = variablesOf(by, context);
  const target = {
    where: isLocal ? revision.nameOf(revision.fromRoot(path)) : by.where,
    namespace: textAt(spec, "targetNamespace") ?? context.namespace,
  };
  const settings = [spec, versionOf(source), values];

  const plan = (): Plan => {
    const planIn = (files: Revision): Plan =>
      planFolder(files, spec, textAt(source?.object, "spec", "ignore"), target, context);
    const built = isLocal
      ? planIn(revision)
      : remotePlan(spec, "kustomize", async () => planIn(await fetchGit(source, path, context)));
    const text = (): string => `${built.text()}\n${target.namespace}`;
    if (values && /ENC\[/.test(built.text()))
      gaps.push({ reason: "its variables changed, and its encrypted files may use them", version: values });
    return {
      ...built,
      setsNamespace: built.setsNamespace || spec.targetNamespace !== undefined,
      // A line that is not a valid expression may be in an object that has substitution turned off.
      text: () =>
        variables ? text().replace(/^.*\$\{.*$/gm, (line) => `${line}\n${tryEnvsubst(line, variables)}`) : text(),
      render: async () => {
        const output = await built.render();
        const objects = output.objects.flatMap((each) => (variables ? substitute(each, variables) : each));
        return { ...output, objects: objects.map((each) => withCommonMetadata(each, spec)) };
      },
    };
  };
  return { ...target, cluster: remoteCluster(spec), settings, gaps, plan };
}

function planFolder(
  revision: Revision,
  spec: Fields,
  ignored: string | undefined,
  target: Target,
  { remotes }: BuildContext,
): Plan {
  const folder = revision.existing(revision.fromRoot(textAt(spec, "path") ?? "."));
  const own = layerAt(revision, folder)?.kustomization;
  const scanned = own ? { files: [], bases: [], rules: [] } : scan(revision, folder, ignored);
  const needsKustomize = ["patches", "components", "images", "namePrefix", "nameSuffix"].some((field) => spec[field]);

  if (!own && scanned.bases.length === 0 && !needsKustomize) {
    const plan = planFiles(revision, scanned.files, target.namespace);
    const namespace = textAt(spec, "targetNamespace");
    const render = async (): ReturnType<Plan["render"]> => {
      const output = await plan.render();
      return { ...output, objects: output.objects.map((each) => (namespace ? inNamespace(each, namespace) : each)) };
    };
    return { ...plan, paths: [...plan.paths, ...scanned.rules], render };
  }

  const manifests = scanned.files.filter((file) => looksLikeManifest(revision.textOrEmpty(file)));
  const base = own ?? { resources: [...manifests, ...scanned.bases].map((path) => relative(folder, path)) };
  const components = listAt(spec, "components").filter(
    (path) => spec.ignoreMissingComponents !== true || revision.typeOf(revision.resolve(folder, String(path))),
  );
  const kustomization = {
    ...base,
    namespace: spec.targetNamespace ?? base.namespace,
    namePrefix: spec.namePrefix ?? base.namePrefix,
    nameSuffix: spec.nameSuffix ?? base.nameSuffix,
    patches: [...listAt(base, "patches"), ...listAt(spec, "patches")],
    components: [...listAt(base, "components"), ...components],
    images: withImages(
      base,
      listAt(spec, "images").map((image) => fieldsAt(image)),
    ),
  };
  const plan = planKustomize(revision, { folder, kustomization }, target, remotes);
  return { ...plan, paths: [...plan.paths, ...scanned.rules] };
}

/** What source-controller leaves out of an artifact unless the source has its own `ignore`. */
const ignoredByDefault = [
  ".github/",
  ".circleci/",
  ".travis.yml",
  ".gitlab-ci.yml",
  ".goreleaser.yml",
  ".sops.yaml",
  ".flux.yaml",
];

/** For a folder with no kustomization, Flux takes every YAML file, and every subfolder that has a kustomization. */
function scan(
  revision: Revision,
  folder: string,
  ignored: string | undefined,
): Record<"files" | "bases" | "rules", string[]> {
  const bases: string[] = [];
  const all = revision.filesIn(folder, (each) => !revision.kustomizations.at(each) || (bases.push(each), false));
  const above = [...ancestry(dirname(folder))].filter((each) => isInside(each, revision.root));
  const rules = [...above.map((each) => join(each, ".sourceignore")), ...all].filter(
    (file) => file.endsWith("/.sourceignore") && revision.typeOf(file),
  );
  const filters = [
    { top: revision.root, filter: ignore().add(ignored ?? ignoredByDefault) },
    ...rules.map((file) => ({ top: dirname(file), filter: ignore().add(revision.text(file)) })),
  ];
  const isKept = (path: string, suffix = ""): boolean =>
    !filters.some(
      ({ top, filter }) => path !== top && isInside(path, top) && filter.ignores(relative(top, path) + suffix),
    );
  return {
    files: all.filter((file) => /\.ya?ml$/.test(file) && isKept(file)),
    bases: bases.filter((base) => isKept(base, "/")),
    rules,
  };
}

/** The variables of `postBuild`. One that cannot be read here gets a placeholder, which changes when it does. */
function variablesOf(by: Manifest, context: BuildContext): { variables?: Variables; values?: object; gaps: Gap[] } {
  const postBuild = dig(by.object, "spec", "postBuild");
  const values = new Map<string, string>();
  const gaps: Gap[] = [];
  for (const reference of listAt(postBuild, "substituteFrom")) {
    const { id, source, data } = referencedData(by, reference, context);
    for (const [name, value] of data ?? []) values.set(name, isCiphertext(value) ? placeholder(value) : value);
    if (!data && (source || dig(reference, "optional") !== true))
      gaps.push({
        reason: `its variables in ${id} cannot be read from the repository`,
        version: versionOf(source) ?? id,
      });
  }
  for (const [name, value] of Object.entries(fieldsAt(postBuild, "substitute"))) values.set(name, String(value));
  const isIncomplete = gaps.length > 0;
  if (values.size === 0 && !isIncomplete && textAt(postBuild, "substituteStrategy") !== "Always") return { gaps };
  const variables: Variables = (name, hasDefault) =>
    values.get(name)?.replaceAll("\n", "") ?? (isIncomplete && !hasDefault ? placeholder(name) : undefined);
  return { variables, values: [...values], gaps };
}

/** Valid as a name, a namespace and a host. */
function placeholder(seed: string): string {
  return `unknown-${hash("sha256", seed).slice(0, 8)}`;
}

/** Flux substitutes in an object's YAML and parses the result, so a variable can give a number or a whole map. */
function substitute(manifest: Manifest, variables: Variables): Manifest[] {
  const { object, where, origin, namespace } = manifest;
  const isDisabled = ["labels", "annotations"].some(
    (field) => textAt(object, "metadata", field, "kustomize.toolkit.fluxcd.io/substitute") === "disabled",
  );
  if (isDisabled || !JSON.stringify(object).includes("$")) return [manifest];
  const text = stringify(object, { lineWidth: 0, aliasDuplicateObjects: false });
  try {
    return objectsIn(envsubst(text, variables), { where: "after substitution", namespace, origin }).map((each) => ({
      ...each,
      where,
    }));
  } catch (error) {
    throw new RenderError(`${manifest.kind}/${manifest.name}: ${(error as Error).message}`);
  }
}

function tryEnvsubst(line: string, variables: Variables): string {
  try {
    return envsubst(line, variables);
  } catch {
    return line;
  }
}

/** What helm-controller installs for a HelmRelease. */
export function helmReleaseBuild(by: Manifest, context: BuildContext): Build {
  const { revision, remotes } = context;
  const spec = fieldsAt(by.object, "spec");
  const referenced = spec.chartRef ? sourceOf(by, spec.chartRef, context) : undefined;
  const helmChart = referenced?.kind === "HelmChart" ? referenced : undefined;
  const chartSpec = helmChart ? dig(helmChart.object, "spec") : dig(spec, "chart", "spec");
  const sourceRef = dig(chartSpec, "sourceRef") ?? spec.chartRef;
  const source = sourceOf(helmChart ?? by, sourceRef, context);
  const [path = "", kind] = [textAt(chartSpec, "chart"), textAt(sourceRef, "kind")];
  const isInGit = kind === "GitRepository" || kind === "Bucket";
  const isLocal = isInGit && remotes.isLocal(gitRefOf(source), path, revision);
  const { values, flags, gaps } = valuesOf(by, context);
  const namespace = releaseNamespace(by);
  const target = {
    namespace,
    where: isLocal ? `${revision.nameOf(revision.fromRoot(path))} for ${by.where}` : by.where,
  };

  const planIn = (files: Revision): Plan => {
    const chart: Chart = { revision: files, folder: isInGit ? files.fromRoot(path) : files.root };
    const valueFiles = listAt(chartSpec, "valuesFiles")
      .map((file) => files.fromRoot(String(file)))
      .filter((file) => dig(chartSpec, "ignoreMissingValuesFiles") !== true || files.typeOf(file));
    const given = isLocal ? context.helmValues(chart.folder) : [];
    const release: Release = {
      name: releaseName(by),
      namespace,
      values: [...[...valueFiles, ...given].map((file) => ({ file })), ...values],
      flags,
      withoutDefaults: valueFiles.length > 0,
    };
    const plan = planChart(chart, release, target, remotes);
    const render = async (): ReturnType<Plan["render"]> => {
      let text = await renderChart(chart, release, remotes);
      for (const renderer of listAt(spec, "postRenderers"))
        text = await postRender(files, text, dig(renderer, "kustomize"));
      return { objects: parseOutput(text, target).map((each) => withCommonMetadata(each, spec)) };
    };
    return { ...plan, text: () => `${plan.text()}\n${JSON.stringify(spec.postRenderers)}`, render };
  };

  const plan = (): Plan => {
    if (isLocal) return planIn(revision);
    if (!source)
      return failing(new Unavailable(`its ${kind ?? "source"} ${textAt(sourceRef, "name")} is not in the repository`));
    const fetch = (): Promise<Revision> =>
      isInGit ? fetchGit(source, path, context) : fetchChart(source, chartSpec, context);
    return remotePlan([values, flags, spec.postRenderers], "helm", async () => planIn(await fetch()));
  };
  const settings = [spec, chartSpec, versionOf(source), values, flags];
  return { ...target, cluster: remoteCluster(spec), settings, gaps, plan };
}

/** Later references override earlier ones, `values` overrides those, and one with a `targetPath` overrides all. */
function valuesOf(by: Manifest, context: BuildContext): { values: { text: string }[]; flags: string[]; gaps: Gap[] } {
  const [texts, flags, gaps]: [string[], string[], Gap[]] = [[], [], []];
  for (const reference of listAt(by.object, "spec", "valuesFrom")) {
    const { id, source, data } = referencedData(by, reference, context);
    const value = data?.get(textAt(reference, "valuesKey") ?? "values.yaml");
    const path = textAt(reference, "targetPath");
    if (value !== undefined && !isCiphertext(value)) {
      if (path === undefined) texts.push(value);
      else flags.push(setFlag(path, value, dig(reference, "literal") === true));
    } else if (value !== undefined && path !== undefined) {
      flags.push(`--set-string=${path}=${placeholder(value)}`);
    } else if (value !== undefined || (source && !data) || dig(reference, "optional") !== true) {
      const version = JSON.stringify(value ?? versionOf(source) ?? id);
      if (path === undefined) texts.push(`# ${placeholder(version)}`);
      else flags.push(`--set-string=${path}=${placeholder(version)}`);
      gaps.push({
        reason: `it was rendered without its values in ${id}, which cannot be read from the repository`,
        version: path && version,
      });
    }
  }
  texts.push(JSON.stringify(fieldsAt(by.object, "spec", "values")));
  return { values: texts.map((text) => ({ text })), flags, gaps };
}

function setFlag(path: string, value: string, isLiteral: boolean): string {
  if (isLiteral) return `--set-string=${path}=${value.replace(/[\\,[\]{}]/g, "\\$&")}`;
  return /^(".*"|'.*')$/s.test(value) ? `--set-string=${path}=${value.slice(1, -1)}` : `--set=${path}=${value}`;
}

function releaseName({ object, name }: Manifest): string {
  const namespace = textAt(object, "spec", "targetNamespace");
  const full = textAt(object, "spec", "releaseName") ?? (namespace ? `${namespace}-${name}` : name);
  return full.length <= 53 ? full : `${full.slice(0, 40)}-${hash("sha256", full).slice(0, 12)}`;
}

/** The ConfigMap or Secret that a reference names. It has no `data` here if it is missing, or an operator makes it. */
function referencedData(
  by: Manifest,
  reference: unknown,
  { lookup }: BuildContext,
): { id: string; source?: Manifest; data?: Map<string, string> } {
  const [kind = "", name = ""] = [textAt(reference, "kind"), textAt(reference, "name")];
  const source = lookup(kind, by.namespace, name);
  const id = `${kind}/${name}`;
  if (source?.kind !== kind) return { id, source };
  const isEncoded = kind === "Secret" && !isEncrypted(source.object);
  const entries = (field: string): [string, string][] =>
    Object.entries(fieldsAt(source.object, field)).map(([key, value]) => [
      key,
      typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? ""),
    ]);
  const data = entries("data").map(
    ([key, value]) => [key, isEncoded ? Buffer.from(value, "base64").toString() : value] as const,
  );
  return { id, source, data: new Map([...data, ...entries("stringData")]) };
}

function sourceOf({ namespace }: Manifest, reference: unknown, { lookup }: BuildContext): Manifest | undefined {
  const [kind, name] = [textAt(reference, "kind"), textAt(reference, "name")];
  return kind && name ? lookup(kind, textAt(reference, "namespace") ?? namespace, name) : undefined;
}

/** An object's `spec`, without the fields that only say how often it is looked at. */
function versionOf(source: Manifest | undefined): Fields | undefined {
  if (!source) return undefined;
  const { interval, timeout, refreshInterval, ...spec } = fieldsAt(source.object, "spec");
  return spec;
}

/** An OCI artifact or a bucket is often packed from this repository, so it is treated as a source that is not known. */
function gitRefOf(source: Manifest | undefined): GitRef {
  if (source?.kind !== "GitRepository") return {};
  const [commit, name, semver, tag, branch] = ["commit", "name", "semver", "tag", "branch"].map((field) =>
    textAt(source.object, "spec", "ref", field),
  );
  const ref = commit ?? name ?? semver ?? tag ?? branch;
  const isPinned = ref !== undefined && ref !== branch && !ref.startsWith("refs/heads/");
  return { url: textAt(source.object, "spec", "url"), ref, isPinned };
}

async function fetchGit(
  source: Manifest | undefined,
  path: string,
  { remotes, revision }: BuildContext,
): Promise<Revision> {
  if (source && source.kind !== "GitRepository")
    throw new Unavailable(`its files are in ${source.kind}/${source.name}, and only charts and Git are fetched`);
  return remotes.git(gitRefOf(source), path, revision);
}

function fetchChart({ kind, object }: Manifest, chartSpec: unknown, { remotes }: BuildContext): Promise<Revision> {
  const repository = {
    repository: textAt(object, "spec", "url") ?? "",
    plainHttp: dig(object, "spec", "insecure") === true,
  };
  if (kind !== "OCIRepository")
    return remotes.chart({ ...repository, name: textAt(chartSpec, "chart"), version: textAt(chartSpec, "version") });
  const version = ["digest", "semver", "tag"].map((field) => textAt(object, "spec", "ref", field)).find(Boolean);
  return remotes.chart({ ...repository, version });
}

function remoteCluster(spec: Fields): string | undefined {
  return textAt(spec, "kubeConfig", "secretRef", "name") ?? textAt(spec, "kubeConfig", "configMapRef", "name");
}

function inNamespace(manifest: Manifest, namespace: string): Manifest {
  return { ...manifest, namespace, object: withValue(manifest.object, ["metadata", "namespace"], namespace) as Fields };
}

function withCommonMetadata(manifest: Manifest, { commonMetadata }: Fields): Manifest {
  if (!commonMetadata) return manifest;
  const metadata = { ...fieldsAt(manifest.object, "metadata") };
  for (const field of ["labels", "annotations"])
    metadata[field] = { ...fieldsAt(metadata, field), ...fieldsAt(commonMetadata, field) };
  return { ...manifest, object: { ...manifest.object, metadata } };
}
