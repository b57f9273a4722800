import { dirname, join, relative } from "node:path";
import ignore from "ignore";
import { stringify } from "yaml";
import { ancestry, isInside } from "../../manifests/files.ts";
import type { Manifest } from "../../manifests/manifest.ts";
import { isCiphertext, looksLikeManifest, objectsIn } from "../../manifests/objects.ts";
import { RenderError } from "../../manifests/render.ts";
import { dig, type Fields, fieldsAt, listAt, textAt, withValue } from "../../manifests/tree.ts";
import { type Build, type BuildContext, type Gap, type Plan, planFiles, remotePlan, type Target } from "../build.ts";
import { layerAt, planKustomize, withImages } from "../kustomize.ts";
import type { Revision } from "../revision.ts";
import { envsubst, type Variables } from "./envsubst.ts";
import {
  fetchGit,
  gitRefOf,
  placeholder,
  referencedData,
  remoteCluster,
  sourceOf,
  versionOf,
  withCommonMetadata,
} from "./references.ts";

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

/** Flux substitutes in an object's YAML and parses the result, so a variable can give a boolean or a whole map. */
function substitute(manifest: Manifest, variables: Variables): Manifest[] {
  const { object, where, origin, namespace } = manifest;
  const isDisabled = ["labels", "annotations"].some(
    (field) => textAt(object, "metadata", field, "kustomize.toolkit.fluxcd.io/substitute") === "disabled",
  );
  if (isDisabled || !JSON.stringify(object).includes("$")) return [manifest];
  const text = stringify(object, { lineWidth: 0, aliasDuplicateObjects: false, compat: "yaml-1.1" });
  try {
    const context = { where: "after substitution", namespace, origin, isYaml11: true };
    return objectsIn(envsubst(text, variables), context).map((each) => ({ ...each, where }));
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

function inNamespace(manifest: Manifest, namespace: string): Manifest {
  return { ...manifest, namespace, object: withValue(manifest.object, ["metadata", "namespace"], namespace) as Fields };
}
