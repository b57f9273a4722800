import { isDeepStrictEqual } from "node:util";
import type { Edit } from "./edit.ts";
import { type Annotation, annotationPatch, type PatchTarget, targetOf } from "./patch.ts";
import { documentIn } from "./syntax.ts";
import { dig, fieldsAt, listAt, textAt } from "./tree.ts";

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
