import { basename, dirname, join, relative } from "node:path";
import picomatch from "picomatch";
import { quote } from "../../../util/errors.ts";
import { compareText, unique } from "../../../util/lists.ts";
import type { Manifest } from "../../manifests/manifest.ts";
import { RenderError, Unavailable } from "../../manifests/render.ts";
import { sourcesOf } from "../../manifests/syncs.ts";
import { dig, type Fields, fieldsAt, listAt, mergePatch, textAt } from "../../manifests/tree.ts";
import {
  type Build,
  type BuildContext,
  failing,
  type Plan,
  planFiles,
  remotePlan,
  type Target,
  textOf,
} from "../build.ts";
import { planChart, type Release } from "../helm.ts";
import { layerAt, planKustomize, withImages } from "../kustomize.ts";
import { type GitRef, looksPinned } from "../remote.ts";
import type { Revision } from "../revision.ts";

const tools = ["kustomize", "helm", "directory"];

/** One source of an Application, with what rendering it needs. */
interface SourceContext extends BuildContext {
  by: Manifest;
  target: Target;
  /** The repositories of the sources that have a `ref`, for values files that start with `$ref`. */
  refs: Map<string, Revision>;
}

/** What Argo CD's repo server generates for an Application: one build for each source. */
export function applicationBuilds(by: Manifest, context: BuildContext): Build[] {
  const { revision, remotes } = context;
  const destination = fieldsAt(by.object, "spec", "destination");
  const namespace = textAt(destination, "namespace") ?? context.namespace;
  const cluster = textAt(destination, "name") ?? textAt(destination, "server");
  const isInCluster = cluster === "in-cluster" || cluster?.startsWith("https://kubernetes.default.svc");
  const drySource = dig(by.object, "spec", "sourceHydrator", "drySource");
  const sources = (drySource ? [drySource] : sourcesOf(by)).map((source) => normalized(fieldsAt(source)));

  // A source that only provides values files has no path, so one of those files is the path that identifies it.
  const pathIn = (source: Fields): string =>
    textAt(source, "path") ??
    sources
      .flatMap((each) => listAt(each, "helm", "valueFiles").map(String))
      .find((file) => file.startsWith(`$${textAt(source, "ref")}/`))
      ?.replace(/^[^/]*\/([^/]*).*/, "$1") ??
    ".";
  const isLocal = (source: Fields): boolean =>
    !isChart(source) && remotes.isLocal(gitRefOf(source), pathIn(source), revision);
  const fetch = async (source: Fields): Promise<Revision> => {
    if (isLocal(source)) return revision;
    if (!isChart(source)) return remotes.git(gitRefOf(source), pathIn(source), revision);
    const url = textAt(source, "repoURL") ?? "";
    const repository = url.includes("://") ? url : `oci://${url}`;
    const name = url.startsWith("oci://") ? undefined : textAt(source, "chart");
    return remotes.chart({ repository, name, version: textAt(source, "targetRevision") });
  };
  const referenced = sources.filter((source) => source.ref !== undefined);

  return sources
    .filter((source) => source.path !== undefined || isChart(source) || source.ref === undefined)
    .map((source): Build => {
      const folder = isLocal(source) ? revision.fromRoot(pathIn(source)) : undefined;
      const isLocalChart = folder !== undefined && revision.typeOf(join(folder, "Chart.yaml"));
      const where =
        folder === undefined ? by.where : revision.nameOf(folder) + (isLocalChart ? ` for ${by.where}` : "");
      const target = { where, namespace };
      const localRefs = new Map(referenced.filter(isLocal).map(({ ref }) => [String(ref), revision]));

      const plan = (): Plan => {
        if (folder !== undefined && localRefs.size === referenced.length)
          return planSource(revision, source, { ...context, by, target, refs: localRefs });
        const remote = remotePlan([source.helm, source.kustomize], "helm", async () => {
          const refs = new Map<string, Revision>();
          for (const each of referenced) refs.set(String(each.ref), await fetch(each));
          return planSource(await fetch(source), source, { ...context, by, target, refs });
        });
        const files = localRefFiles(source, { ...context, by, target, refs: localRefs });
        const paths = [...files, ...(folder === undefined ? [] : [folder])];
        return { ...remote, paths, folders: paths, text: () => `${remote.text()}\n${textOf(revision, files)}` };
      };
      const settings = [source, referenced, destination, dig(by.object, "spec", "project")];
      // Most plugins run kustomize or helm and then fill in secrets, so the folder without them is a fair guess.
      const gaps = source.plugin ? [{ reason: "it was rendered without its plugin, which Restamp never runs" }] : [];
      return { ...target, cluster: isInCluster ? undefined : cluster, settings, gaps, plan };
    });
}

/** These only qualify other options, so Argo CD does not count them. */
const qualifiers = /^(forceCommon\w+|commonAnnotationsEnvsubst|labelWithoutSelector|labelIncludeTemplates)$/;

/** Argo CD drops a tool's block that sets nothing, and then tells the tool from the folder. */
function normalized(source: Fields): Fields {
  const setsSomething = (block: unknown): boolean =>
    Object.entries(fieldsAt(block)).some(([key, value]) => {
      if (key === "jsonnet") return setsSomething(value);
      const isEmpty = typeof value === "object" && key !== "valuesObject" && Object.keys(value ?? {}).length === 0;
      return Boolean(value) && !isEmpty && !qualifiers.test(key);
    });
  return Object.fromEntries(
    Object.entries(source).filter(([key, block]) => !tools.includes(key) || setsSomething(block)),
  );
}

function isChart(source: Fields): boolean {
  return textAt(source, "chart") !== undefined || textAt(source, "repoURL")?.startsWith("oci://") === true;
}

export function gitRefOf(source: unknown): GitRef {
  const ref = textAt(source, "targetRevision") ?? textAt(source, "revision");
  return { url: textAt(source, "repoURL"), ref, isPinned: looksPinned(ref ?? "") };
}

function planSource(revision: Revision, given: Fields, context: SourceContext): Plan {
  const folder = isChart(given) ? revision.root : revision.existing(revision.fromRoot(textAt(given, "path") ?? "."));
  const { name, namespace } = context.by;
  // An Application outside Argo CD's own namespace has that namespace in the name of its file.
  const overrides = ["", `-${name}`, `-${namespace}_${name}`].map((suffix) =>
    join(folder, `.argocd-source${suffix}.yaml`),
  );
  const source = fieldsAt(
    overrides.reduce<unknown>((merged, file) => mergePatch(merged, revision.document(file) ?? {}), given),
  );
  const plan = planByType(revision, folder, source, context);
  return { ...plan, paths: [...plan.paths, ...overrides, ...(source.plugin ? [folder] : [])] };
}

function planByType(revision: Revision, folder: string, source: Fields, context: SourceContext): Plan {
  const inFolder = (error: Error): Plan => ({ ...failing(error), paths: [folder], folders: [folder] });
  const layer = layerAt(revision, folder);
  const detected = layer ? "kustomize" : revision.typeOf(join(folder, "Chart.yaml")) ? "helm" : "directory";
  const [type = detected, rival] = tools.filter((each) => source[each]);
  if (rival) return inFolder(new RenderError(`its source has both ${type} and ${rival}, which Argo CD refuses`));

  if (type === "helm") {
    const { release, files } = releaseOf(revision, folder, source, context);
    const plan = planChart({ revision, folder }, release, context.target, context.remotes);
    return { ...plan, paths: [...plan.paths, ...files] };
  }
  if (type === "kustomize") {
    if (!layer) return inFolder(new RenderError(`${revision.nameOf(folder)} has no kustomization`));
    const kustomization = source.kustomize
      ? edited(revision, folder, layer.kustomization, source, context)
      : layer.kustomization;
    return planKustomize(revision, { folder, kustomization }, context.target, context.remotes);
  }

  const { recurse, include, exclude, disableExtensionFilter } = fieldsAt(source, "directory");
  // Argo CD's `*` also matches a slash.
  const matches = (glob: unknown, file: string): boolean | undefined =>
    typeof glob === "string" && glob !== ""
      ? picomatch.isMatch(relative(folder, file), glob, { bash: true, dot: true })
      : undefined;
  const files = revision
    .filesIn(folder, () => recurse === true)
    .filter((file) => disableExtensionFilter === true || /\.(ya?ml|json|jsonnet)$/.test(file))
    .filter(
      (file) =>
        !matches(exclude, file) && matches(include, file) !== false && !basename(file).startsWith(".argocd-source"),
    );
  if (files.some((file) => file.endsWith(".jsonnet")))
    return inFolder(new Unavailable("it has Jsonnet, which Restamp does not evaluate"));
  const rendered = files.filter((file) => !revision.textOrEmpty(file).includes("+argocd:skip-file-rendering"));
  return { ...planFiles(revision, rendered, context.target.namespace), paths: files };
}

function releaseOf(
  revision: Revision,
  folder: string,
  source: Fields,
  context: SourceContext,
): { release: Release; files: string[] } {
  const helm = fieldsAt(source, "helm");
  const expand = (text: unknown): string => expandEnvironment(String(text), source, context);
  const filesOf = (path: unknown): string[] => resolveFiles(revision, folder, String(path), source, context);
  const listed = listAt(helm, "valueFiles").map(String);
  // A file counts once. One that is listed by name keeps its own place, and is left out of every glob.
  const named = listed.filter((path) => !isGlob(path)).flatMap(filesOf);
  const valueFiles = unique(
    listed.flatMap((path) => {
      const files = filesOf(path);
      if (files.length === 0 && helm.ignoreMissingValueFiles !== true)
        throw new RenderError(`no values file matches ${quote(path)}`);
      return isGlob(path) ? files.filter((file) => !named.includes(file)) : files;
    }),
  );
  const present = valueFiles.filter((file) => helm.ignoreMissingValueFiles !== true || revision.typeOf(file));
  const fileParameters = listAt(helm, "fileParameters").flatMap((each) =>
    filesOf(dig(each, "path")).map((file) => ({ name: textAt(each, "name") ?? "", file })),
  );
  // Helm splits these flags at commas, which would let one parameter name a second file.
  if (fileParameters.some(({ name }) => /[,=\\{]/.test(name.replaceAll("\\.", ""))))
    throw new Unavailable("the name of one of its fileParameters has a comma or another separator");
  const escaped = (value: string): string => (/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, "\\,"));
  const inline = helm.valuesObject ? JSON.stringify(helm.valuesObject) : textAt(helm, "values");
  const given = revision === context.revision ? context.helmValues(folder) : [];

  const release = {
    name: textAt(helm, "releaseName") ?? context.by.name,
    namespace: textAt(helm, "namespace") ?? context.target.namespace,
    values: [...[...present, ...given].map((file) => ({ file })), ...(inline === undefined ? [] : [{ text: inline }])],
    fileValues: fileParameters,
    flags: [
      ...listAt(helm, "parameters").map((each) => {
        const flag = dig(each, "forceString") === true ? "--set-string" : "--set";
        return `${flag}=${textAt(each, "name")}=${escaped(expand(dig(each, "value") ?? ""))}`;
      }),
      ...listAt(helm, "apiVersions").map((each) => `--api-versions=${String(each)}`),
      ...[textAt(helm, "kubeVersion") ?? []].flat().map((each) => `--kube-version=${each}`),
    ],
  };
  return { release, files: [...valueFiles, ...fileParameters.map(({ file }) => file)] };
}

/** `/file` starts at the top of the repository, `$ref/file` at the top of another source's, and the rest at the chart. */
function resolveFiles(
  revision: Revision,
  folder: string,
  path: string,
  source: Fields,
  context: SourceContext,
): string[] {
  if (path.includes("://")) throw new Unavailable("one of its values files is a URL");
  const [, ref = "", rest = ""] = /^\$([^/]+)(\/.*)/.exec(path) ?? [];
  const files = context.refs.get(ref) ?? revision;
  const expanded = expandEnvironment(context.refs.has(ref) ? rest : path, source, context);
  const resolved = expanded.startsWith("/") ? files.fromRoot(expanded) : files.resolve(folder, expanded);
  if (!isGlob(expanded)) return [resolved];
  const isMatch = picomatch(files.nameOf(resolved), { dot: true });
  const top = dirname(resolved.replace(/[*?[].*/, "_"));
  // A folder's own files come before those of its subfolders.
  const rank = (file: string): string => `${dirname(file).replaceAll("/", "\x01")}\0${basename(file)}`;
  return files
    .filesIn(top)
    .filter((file) => isMatch(files.nameOf(file)))
    .sort((a, b) => compareText(rank(a), rank(b)));
}

function isGlob(path: string): boolean {
  return /[*?[]/.test(path);
}

/** The files that a remote chart takes from this repository. */
function localRefFiles(source: Fields, context: SourceContext): string[] {
  const { revision, refs } = context;
  const paths = [
    ...listAt(source, "helm", "valueFiles"),
    ...listAt(source, "helm", "fileParameters").map((each) => dig(each, "path")),
  ];
  return paths
    .map(String)
    .filter((path) => refs.has(/^\$([^/]+)\//.exec(path)?.[1] ?? ""))
    .flatMap((path) => resolveFiles(revision, revision.root, path, source, context));
}

/** The kustomization after the `kustomize edit` commands that Argo CD runs. */
function edited(
  revision: Revision,
  folder: string,
  kustomization: Fields,
  source: Fields,
  context: SourceContext,
): Fields {
  const options = fieldsAt(source, "kustomize");
  const expand = (text: unknown): string => expandEnvironment(String(text), source, context);
  const expandAll = (map: Fields): Fields =>
    Object.fromEntries(Object.entries(map).map(([key, value]) => [key, expand(value)]));
  const images = listAt(options, "images").map((image) => {
    const [, old, name, newTag, digest] = /^(?:(.*)=)?(.*?)(?::([^:/@]+))?(?:@(.*))?$/.exec(expand(image)) ?? [];
    return { name: old ?? name, ...(old === undefined ? {} : { newName: name }), newTag, digest };
  });
  const replicas = listAt(options, "replicas").map((each) => ({
    name: textAt(each, "name"),
    count: Number(dig(each, "count")),
  }));
  const annotations = fieldsAt(options, "commonAnnotations");
  const labels = {
    pairs: expandAll(fieldsAt(options, "commonLabels")),
    includeSelectors: options.labelWithoutSelector !== true,
    includeTemplates: options.labelIncludeTemplates === true,
  };
  const components = listAt(options, "components").filter(
    (path) => options.ignoreMissingComponents !== true || revision.typeOf(revision.resolve(folder, String(path))),
  );
  return {
    ...kustomization,
    namePrefix: textAt(options, "namePrefix") ?? kustomization.namePrefix,
    nameSuffix: textAt(options, "nameSuffix") ?? kustomization.nameSuffix,
    namespace: textAt(options, "namespace") ?? kustomization.namespace,
    images: withImages(kustomization, images),
    replicas: [...listAt(kustomization, "replicas"), ...replicas],
    labels: [...listAt(kustomization, "labels"), ...(options.commonLabels ? [labels] : [])],
    commonAnnotations: {
      ...fieldsAt(kustomization, "commonAnnotations"),
      ...(options.commonAnnotationsEnvsubst === true ? expandAll(annotations) : annotations),
    },
    patches: [...listAt(kustomization, "patches"), ...listAt(options, "patches")],
    components: [...listAt(kustomization, "components"), ...components],
  };
}

/** Fills in Argo CD's build environment. The commit is not known before the merge, so it is the same on both sides. */
function expandEnvironment(text: string, source: Fields, { by, target }: SourceContext): string {
  const variables: Fields = {
    ARGOCD_APP_NAME: by.name,
    ARGOCD_APP_NAMESPACE: target.namespace,
    ARGOCD_APP_PROJECT_NAME: dig(by.object, "spec", "project"),
    ARGOCD_APP_SOURCE_REPO_URL: source.repoURL,
    ARGOCD_APP_SOURCE_PATH: source.path,
    ARGOCD_APP_SOURCE_TARGET_REVISION: source.targetRevision,
    $: "$",
  };
  return text.replace(/\$(?:\{(\w+)\}|(\w+|\$))/g, (_, braced?: string, bare?: string) => {
    const name = braced ?? bare!;
    return name.startsWith("ARGOCD_APP_REVISION") ? "revision" : (textAt(variables, name) ?? "");
  });
}
