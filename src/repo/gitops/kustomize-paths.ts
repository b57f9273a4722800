import { isFields } from "../../core/model/objects.ts";
import type { Fields } from "../manifests/tree.ts";

export const pluginFields = ["generators", "transformers", "validators"];

/** The fields that name files or folders. A dot leads into the items of a list or into a map. */
const named = [
  ...pluginFields,
  ...`resources bases components crds configurations patchesStrategicMerge patches patches.path patchesJson6902.path
    replacements.path openapi.path helmCharts.valuesFile helmCharts.additionalValuesFiles configMapGenerator.files
    configMapGenerator.envs configMapGenerator.env secretGenerator.files secretGenerator.envs secretGenerator.env`.split(
    /\s+/,
  ),
];

// Kustomize ignores the case of field names, so they are compared in capitals.
const pathFields = new Set(named.map((field) => field.toUpperCase()));

/** A copy of a kustomization with each path replaced. */
export function mapPaths(kustomization: Fields, replace: (path: string) => string): Fields {
  const inMap = (fields: Fields, prefix: string): Fields =>
    Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, inField(value, prefix + key.toUpperCase())]));
  const inField = (value: unknown, field: string): unknown => {
    if (Array.isArray(value)) return value.map((item) => inField(item, field));
    if (isFields(value)) return inMap(value, `${field}.`);
    if (typeof value !== "string" || !pathFields.has(field) || isInline(value, field)) return value;
    const key = field.endsWith(".FILES") ? (/^[^=]*=/.exec(value)?.[0] ?? "") : "";
    return key + replace(value.slice(key.length));
  };
  return inMap(kustomization, "");
}

/**
 * A patch or a plugin's configuration may be written in place of a path. Kustomize tries a plugin's text as a path too,
 * so text that could lead out of the folder is taken for one.
 */
function isInline(text: string, field: string): boolean {
  return /\n|^\s*[{[]/.test(text) && (/^PATCHES\w*$/.test(field) || !text.includes("/.."));
}
