import * as v from "valibot";
import { isFields, type ObjectMeta, type SourceObject, type Strings } from "../core/model/objects.ts";
import { type SourceId, sourceId, type SourceKind } from "../core/model/source.ts";
import { type Producer, productsOf } from "../repo/gitops/producers.ts";
import { isKind, type Manifest } from "../repo/manifests/manifest.ts";
import { isCiphertext, isEncrypted } from "../repo/manifests/objects.ts";
import { ManifestError, placeholders } from "../repo/manifests/syntax.ts";
import { dig, fieldsAt, listAt, type Path, textAt } from "../repo/manifests/tree.ts";

/** A ConfigMap or Secret, as far as the manifests tell of it. */
export interface SourceManifest {
  kind: SourceKind;
  /** `encrypted` has ciphertext for values. `external` has none: an operator fetches them. */
  form: "plain" | "encrypted" | "external";
  object: SourceObject;
  /** For an external source, the fields that decide its content. */
  inputs?: unknown;
  /** For an external source, all the keys that it may write, if they can be told. */
  keys?: string[];
  /** Set if it only adds keys to a Secret that something else creates. */
  patch?: true;
  /** It stands for several manifests, so its values are good only for telling a change. */
  isCombined?: true;
  manifest: Manifest;
}

/** The sources that a manifest is, or has an operator create. */
export function sourcesIn(manifest: Manifest, producers: readonly Producer[]): SourceManifest[] {
  const own = sourceIn(manifest);
  if (own || isExternalSecret(manifest)) return own ? [own] : [];
  // Fields that say how often the operator looks, or which pods it restarts itself, do not decide the content.
  const inputs = Object.entries(fieldsAt(manifest.object, "spec")).filter(
    ([field]) => !/interval|refresh|renew|resync|revisionHistory|rolloutRestart|secretTemplate$/i.test(field),
  );
  return productsOf(manifest, producers).map(({ kind, name }) => ({
    kind,
    form: "external",
    object: { metadata: { name, namespace: manifest.namespace } },
    inputs: decidingFields.has(manifest.kind)
      ? dig(manifest.object, "spec", decidingFields.get(manifest.kind)!)
      : inputs,
    manifest,
  }));
}

/** For kinds whose `spec` is mostly about something other than their Secret: the one field that is about it. */
const decidingFields = new Map([
  ["Ingress", "tls"],
  ["Cluster", "bootstrap"],
  ["KafkaUser", "authentication"],
]);

function isExternalSecret(manifest: Manifest): boolean {
  return isKind(manifest, "external-secrets.io", "ExternalSecret");
}

/** The ConfigMaps and Secrets that hold an ExternalSecret's templates, and the keys that it reads in them. */
export function templateSourcesOf(manifest: Manifest): { id: SourceId; keys: string[] }[] {
  const from = isExternalSecret(manifest) ? listAt(manifest.object, "spec", "target", "template", "templateFrom") : [];
  return from.flatMap((each) =>
    (
      [
        ["ConfigMap", dig(each, "configMap")],
        ["Secret", dig(each, "secret")],
      ] as const
    ).flatMap(([kind, reference]) => {
      const name = textAt(reference, "name");
      return name
        ? { id: sourceId(kind, name), keys: listAt(reference, "items").flatMap((item) => textAt(item, "key") ?? []) }
        : [];
    }),
  );
}

function sourceIn(manifest: Manifest): SourceManifest | undefined {
  if (isKind(manifest, "", "ConfigMap")) return stored("ConfigMap", manifest);
  if (isKind(manifest, "", "Secret")) return stored("Secret", manifest);
  if (isKind(manifest, "bitnami.com", "SealedSecret")) return sealed(manifest);
  if (isExternalSecret(manifest)) return external(manifest);
  return undefined;
}

function stored(kind: SourceKind, manifest: Manifest): SourceManifest {
  const [data, binaryData, stringData] = ["data", "binaryData", "stringData"].map((field) =>
    stringsAt(manifest, field),
  );
  const head = { metadata: metadataAt(manifest, "metadata"), type: textAt(manifest.object, "type") };
  if (!isEncrypted(manifest.object))
    return { kind, form: "plain", object: { ...head, data, binaryData, stringData }, manifest };

  // SOPS may have been told to leave some values readable, and those must not reach a hash that has no key.
  const values = { ...data, ...binaryData, ...stringData };
  const form = Object.values(values).every((value) => value === "" || isCiphertext(value)) ? "encrypted" : "plain";
  return { kind, form, object: { ...head, [kind === "Secret" ? "stringData" : "data"]: values }, manifest };
}

export const sealedPatchKey = "sealedsecrets.bitnami.com/patch";

function sealed(manifest: Manifest): SourceManifest {
  const encrypted = stringsAt(manifest, "spec", "encryptedData");
  // A templated key may be made from any of the others.
  const templated = Object.entries(stringsAt(manifest, "spec", "template", "data") ?? {}).map(
    ([key, template]) =>
      [
        key,
        template +
          Object.values(encrypted ?? {})
            .sort()
            .join(),
      ] as const,
  );
  const stringData = { ...encrypted, ...Object.fromEntries(templated) };
  const metadata = metadataAt(manifest, "spec", "template", "metadata");
  const isPatch = [metadata, metadataAt(manifest, "metadata")].some(
    ({ annotations }) => annotations?.[sealedPatchKey] === "true",
  );
  return { kind: "Secret", form: "encrypted", object: { metadata, stringData }, patch: isPatch || undefined, manifest };
}

function external(manifest: Manifest): SourceManifest | undefined {
  const spec = dig(manifest.object, "spec");
  const target = dig(spec, "target");
  if (dig(target, "creationPolicy") === "None" || dig(target, "manifest")) return undefined;
  const from = dig(target, "template") ? ["spec", "target", "template", "metadata"] : ["metadata"];
  const metadata = { ...metadataAt(manifest, ...from), name: textAt(target, "name") ?? manifest.name };
  const inputs = [
    dig(spec, "data"),
    dig(spec, "dataFrom"),
    dig(target, "template", "data"),
    dig(target, "template", "templateFrom"),
  ];
  const listed = [
    ...listAt(spec, "data").flatMap((each) => textAt(each, "secretKey") ?? []),
    ...Object.keys(fieldsAt(target, "template", "data")),
  ];
  const hasUnknownKeys = listAt(spec, "dataFrom").length + listAt(target, "template", "templateFrom").length > 0;
  const keys = hasUnknownKeys || listed.some((key) => key.includes("{{")) ? undefined : listed;
  const patch = dig(target, "creationPolicy") === "Merge" || undefined;
  return { kind: "Secret", form: "external", object: { metadata }, inputs, keys, patch, manifest };
}

function stringsAt(manifest: Manifest, ...path: Path): Strings | undefined {
  return validated<Strings>(manifest, "strings", ...path);
}

/** Drops the fields that an export from a cluster adds, such as the UID, which would change a Secret's digest. */
export function metadataAt(manifest: Manifest, ...path: Path): ObjectMeta {
  const { labels, annotations } = validated<ObjectMeta>(manifest, "metadata", ...path) ?? {};
  return { name: manifest.name, namespace: manifest.namespace, labels, annotations };
}

// The API server validates what a cluster pass reads, but nothing has validated a file. These schemas cover the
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
// Kubernetes reads YAML 1.1, in which `no` and `off` are false.
const optional = v.optional(
  v.pipe(
    v.unknown(),
    v.transform((value) => /^(y|yes|on|true)$/i.test(String(value))),
  ),
);
const ref = fields({ name, optional, secretName: name, key: name, items: list(fields({ key: name })) });
const containers = list(
  fields({
    env: list(fields({ valueFrom: fields({ configMapKeyRef: ref, secretKeyRef: ref }) })),
    envFrom: list(fields({ configMapRef: ref, secretRef: ref })),
    volumeMounts: list(fields({})),
  }),
);
const mountable = { configMap: ref, secret: ref };
const volumes = list(fields({ ...mountable, projected: fields({ sources: list(fields(mountable)) }) }));

const schemas = {
  metadata,
  strings,
  template: fields({ metadata, spec: fields({ containers, initContainers: containers, volumes }) }),
};

/** A placeholder stands where a map or a list belongs, so the file is a template. */
export class Unfilled extends ManifestError {}

/** The value at a path of a manifest, validated, with numbers and booleans as the strings that they stand for. */
export function validated<T>(
  { origin, where, kind, name, object }: Manifest,
  schema: keyof typeof schemas,
  ...path: Path
): T | undefined {
  const value = schema === "strings" ? emptied(dig(object, ...path)) : withoutNulls(dig(object, ...path));
  const { issues: [issue] = [], output } = v.safeParse(schemas[schema], value, { abortEarly: true });
  if (!issue) return output as T | undefined;
  const field = [...path, ...(issue.path ?? []).map(({ key }) => String(key))].join(".");
  if (typeof issue.input === "string" && issue.input.search(placeholders) >= 0)
    throw new Unfilled(where, undefined, field);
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

/** A key of a ConfigMap or Secret with no value still exists, as an empty string. */
function emptied(value: unknown): unknown {
  if (!isFields(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, item ?? ""]));
}
