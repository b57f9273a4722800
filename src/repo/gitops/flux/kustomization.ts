import { relative } from "node:path";
import { stringify } from "yaml";
import type { Manifest } from "../../manifests/manifest.ts";
import { isCiphertext, looksLikeManifest, objectsIn } from "../../manifests/objects.ts";
import { RenderError } from "../../manifests/render.ts";
import { dig, type Fields, fieldsAt, listAt, textAt, withValue } from "../../manifests/tree.ts";
import { type Build, type BuildContext, type Gap, type Plan, planFiles, remotePlan, type Target } from "../build.ts";
import { layerAt, planKustomize, withImages } from "../kustomize.ts";
import type { Revision } from "../revision.ts";
import { inRepository } from "./artifact.ts";
import { envsubst, type Variables } from "./envsubst.ts";
import { ignoreRulesOf } from "./ignore.ts";
import { placeholder, referencedData, remoteCluster, versionOf, withCommonMetadata } from "./references.ts";
import { sourceFiles, suspendedAmong } from "./sources.ts";

/** What kustomize-controller applies for a Kustomization. */
export function kustomizationBuild(by: Manifest, context: BuildContext): Build {
  const spec = fieldsAt(by.object, "spec");
  const path = textAt(spec, "path") ?? ".";
  const { source, local, fetch, version } = sourceFiles(by, spec.sourceRef, path, context);
  const { variables, values, gaps } = variablesOf(by, context);
  const target = {
    where: local ? local.nameOf(local.fromRoot(path)) : by.where,
    namespace: textAt(spec, "targetNamespace") ?? context.namespace,
  };
  const settings = [spec, version, values];

  const plan = (): Plan => {
    const planIn = (files: Revision): Plan => inRepository(files, planFolder(files, spec, source, target, context));
    const built = local ? planIn(local) : remotePlan(spec, "kustomize", async () => planIn(await fetch()));
    const text = (): string => `${built.text()}\n${target.namespace}`;
    if (values && /ENC\[/.test(built.text()))
      gaps.push({ reason: "its variables changed, and its encrypted files may use them", version: values });
    return {
      ...built,
      setsNamespace: built.setsNamespace || spec.targetNamespace !== undefined,
      // A line that is not a valid expression may be in an object that has substitution turned off.
      text: () => (variables ? text().replace(/^.*\$\{.*$/gm, (line) => tryEnvsubst(line, variables)) : text()),
      render: async () => {
        const output = await built.render();
        const unset = new Map<string, Manifest>();
        const objects = output.objects.flatMap((each) => (variables ? substitute(each, variables, unset) : each));
        return { ...output, unset, objects: objects.map((each) => withCommonMetadata(each, spec)) };
      },
    };
  };
  const suspensions = { suspended: suspendedAmong(by), suspendedSource: suspendedAmong(local && source) };
  return { ...target, ...suspensions, cluster: remoteCluster(spec), settings, gaps, plan };
}

function planFolder(
  revision: Revision,
  spec: Fields,
  source: Manifest | undefined,
  target: Target,
  { remotes }: BuildContext,
): Plan {
  const folder = revision.existing(revision.fromRoot(textAt(spec, "path") ?? "."));
  const own = layerAt(revision, folder)?.kustomization;
  const scanned = own ? { files: [], bases: [], rules: [] } : scan(revision, folder, source);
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

/** For a folder with no kustomization, Flux takes every YAML file, and every subfolder that has a kustomization. */
function scan(
  revision: Revision,
  folder: string,
  source: Manifest | undefined,
): Record<"files" | "bases" | "rules", string[]> {
  const bases: string[] = [];
  const all = revision.filesIn(folder, (each) => !revision.kustomizations.at(each) || (bases.push(each), false));
  const { files: rules, keeps } = ignoreRulesOf(revision, source);
  return {
    files: all.filter((file) => /\.ya?ml$/.test(file) && keeps(file)),
    bases: bases.filter((base) => keeps(`${base}/`)),
    rules,
  };
}

/** The variables of `postBuild`. One that cannot be read here gets a placeholder, which changes when it does. */
function variablesOf(by: Manifest, context: BuildContext): { variables?: Variables; values?: object; gaps: Gap[] } {
  const postBuild = dig(by.object, "spec", "postBuild");
  const values = new Map<string, string>();
  const gaps: Gap[] = [];
  // Even an optional reference may exist in the cluster, and hold any variable.
  let isIncomplete = false;
  for (const reference of listAt(postBuild, "substituteFrom")) {
    const { id, source, data } = referencedData(by, reference, context);
    for (const [name, value] of data ?? []) values.set(name, isCiphertext(value) ? placeholder(value) : value);
    isIncomplete ||= !data;
    if (!data && (source || dig(reference, "optional") !== true))
      gaps.push({
        reason: `its variables in ${id} cannot be read from the repository`,
        version: versionOf(source) ?? id,
      });
  }
  for (const [name, value] of Object.entries(fieldsAt(postBuild, "substitute"))) values.set(name, String(value));
  if (values.size + gaps.length === 0 && textAt(postBuild, "substituteStrategy") !== "Always") return { gaps };
  const variables: Variables = (name, hasDefault) =>
    values.get(name)?.replaceAll("\n", "") ?? (isIncomplete && !hasDefault ? placeholder(name) : undefined);
  return { variables, values: [...values], gaps };
}

/** Flux substitutes in an object's YAML and parses the result, so a variable can give a boolean or a whole map. */
function substitute(manifest: Manifest, variables: Variables, unset: Map<string, Manifest>): Manifest[] {
  const { object, where, origin, namespace } = manifest;
  const isDisabled = ["labels", "annotations"].some(
    (field) => textAt(object, "metadata", field, "kustomize.toolkit.fluxcd.io/substitute") === "disabled",
  );
  if (isDisabled || !JSON.stringify(object).includes("$")) return [manifest];
  const text = stringify(object, { lineWidth: 0, aliasDuplicateObjects: false, compat: "yaml-1.1" });
  const noting: Variables = (name, hasDefault) => {
    const value = variables(name, hasDefault);
    if (value === undefined && !hasDefault) unset.set(name, manifest);
    return value;
  };
  try {
    const context = { where: "after substitution", namespace, origin, isYaml11: true };
    return objectsIn(envsubst(text, noting), context).map((each) => ({ ...each, where }));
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
