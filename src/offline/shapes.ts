import * as v from "valibot";
import { isFields } from "../core/model/objects.ts";
import type { Manifest } from "../repo/manifests/manifest.ts";
import { ManifestError } from "../repo/manifests/syntax.ts";
import { dig, type Path } from "../repo/manifests/tree.ts";

// The API server has checked what a cluster pass reads. Nobody has checked a file, so these stand in for it, for the
// fields that the rules read. No message quotes a value, which may be a Secret's.

const text = v.pipe(v.union([v.string(), v.number(), v.boolean()], "a string"), v.transform(String));
const isMap = v.custom<Record<string, unknown>>(isFields, "a map");
const fields = <E extends v.ObjectEntries>(entries: E): v.GenericSchema =>
  v.optional(v.pipe(isMap, v.looseObject(entries)));
const list = (item: v.GenericSchema): v.GenericSchema => v.optional(v.array(item, "a list"));
// Not `v.record`, which drops a key named `constructor`.
const strings = v.optional(
  v.pipe(
    isMap,
    v.check((map) => Object.values(map).every((value) => typeof value !== "object"), "a map of strings"),
    v.transform((map) => Object.fromEntries(Object.entries(map).map(([key, value]) => [key, String(value)]))),
  ),
);

const name = v.optional(text);
const metadata = fields({ labels: strings, annotations: strings });
const ref = fields({ name, secretName: name, key: name, items: list(fields({ key: name })) });
const containers = list(
  fields({
    env: list(fields({ valueFrom: fields({ configMapKeyRef: ref, secretKeyRef: ref }) })),
    envFrom: list(fields({ configMapRef: ref, secretRef: ref })),
    volumeMounts: list(fields({})),
  }),
);
const mountable = { configMap: ref, secret: ref };
const volumes = list(fields({ ...mountable, projected: fields({ sources: list(fields(mountable)) }) }));

const shapes = {
  metadata,
  strings,
  template: fields({ metadata, spec: fields({ containers, initContainers: containers, volumes }) }),
};

/** The value at a path of a manifest, checked, with numbers and booleans as the strings that they stand for. */
export function checked<T>(
  { origin, where, kind, name, object }: Manifest,
  shape: keyof typeof shapes,
  ...path: Path
): T | undefined {
  const value = shape === "strings" ? emptied(dig(object, ...path)) : withoutNulls(dig(object, ...path));
  const { issues: [issue] = [], output } = v.safeParse(shapes[shape], value, { abortEarly: true });
  if (!issue) return output as T | undefined;
  const field = [...path, ...(issue.path ?? []).map(({ key }) => String(key))].join(".");
  const line = origin.type === "file" ? origin.line : undefined;
  throw new ManifestError(where, line, `${kind}/${name}: ${field} must be ${issue.message}`);
}

/** To Kubernetes a field left empty is a field left out. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls);
  if (!isFields(value)) return value ?? undefined;
  const present = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(present.map(([key, item]) => [key, withoutNulls(item)]));
}

/** But a key of a ConfigMap or Secret that is left empty exists. */
function emptied(value: unknown): unknown {
  if (!isFields(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, item ?? ""]));
}
