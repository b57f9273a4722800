import { isDeepStrictEqual } from "node:util";
import type { Edit } from "./edit.ts";
import type { Manifest } from "./manifest.ts";
import { documentIn, toYaml } from "./syntax.ts";
import { dig, type Fields, fieldsAt, listAt, type Path, textAt, withValue } from "./tree.ts";

export interface PatchTarget {
  apiVersion: string;
  kind: string;
  name: string;
  /** If absent, the patch applies in any namespace. */
  namespace?: string;
}

/** Kustomize's form of a patch, which Flux's post-renderers take too. */
export interface Patch {
  target: Fields;
  patch: string;
}

/**
 * The `target` matters. Without one, a patch whose workload has since been removed fails the whole build; with one,
 * it does nothing. Its name and namespace are regular expressions.
 */
export function targetOf({ kind, name, namespace }: PatchTarget): Fields {
  return { kind, name: name.replaceAll(".", "\\."), ...(namespace === undefined ? {} : { namespace }) };
}

/** A strategic merge patch that sets one pod-template annotation, and keeps those of an `earlier` patch. */
export function annotationPatch(target: PatchTarget, { templatePath, key, value }: Annotation, earlier = ""): Patch {
  const path = [...templatePath, "metadata", "annotations"];
  const { apiVersion, kind, name } = target;
  const annotations = { ...fieldsAt(documentIn(earlier)?.value, ...path), [key]: value };
  return {
    target: targetOf(target),
    patch: toYaml(withValue({ apiVersion, kind, metadata: { name } }, path, annotations)),
  };
}

export interface Annotation {
  /** From the top of the workload to its pod template. */
  templatePath: Path;
  key: string;
  value: string;
}

/** One pod-template annotation for one workload. */
export interface AnnotationChange extends Annotation {
  manifest: Manifest;
}

export function pathOf({ templatePath, key }: Annotation): Path {
  return [...templatePath, "metadata", "annotations", key];
}

/**
 * The edit, from the top of a Flux HelmRelease, that annotates a workload of its chart. Each workload gets a
 * post-renderer of its own after the user's, and later edits find it again by the annotations that it sets.
 */
export function postRendererEdit(
  release: unknown,
  workload: PatchTarget,
  annotation: Annotation,
): Omit<Edit, "offset"> {
  const renderers = listAt(release, "spec", "postRenderers");
  const first = ["kustomize", "patches", 0];
  const index = renderers.findIndex((renderer) => {
    const body = documentIn(textAt(renderer, ...first, "patch") ?? "")?.value;
    return (
      isDeepStrictEqual(dig(renderer, ...first, "target"), targetOf(workload)) &&
      annotation.key in fieldsAt(body, ...annotation.templatePath, "metadata", "annotations")
    );
  });
  if (index < 0) {
    const value = { kustomize: { patches: [annotationPatch(workload, annotation)] } };
    return { path: ["spec", "postRenderers", renderers.length], value };
  }
  const path = ["spec", "postRenderers", index, ...first, "patch"];
  return { path, value: annotationPatch(workload, annotation, textAt(release, ...path)).patch };
}
