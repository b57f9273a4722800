import type { ObjectMeta, SourceObject, Strings } from "../core/model/objects.ts";
import type { SourceKind } from "../core/model/source.ts";
import { isKind, type Manifest } from "../repo/manifests/manifest.ts";
import { isCiphertext, isEncrypted } from "../repo/manifests/objects.ts";
import { dig, type Path, textAt } from "../repo/manifests/tree.ts";
import { checked } from "./shapes.ts";

/** A ConfigMap or Secret, as far as the manifests tell of it. */
export interface Declared {
  kind: SourceKind;
  /** `encrypted` has ciphertext for values. `external` has none: an operator fetches them. */
  form: "plain" | "encrypted" | "external";
  object: SourceObject;
  /** For an external one, what it is made from. */
  recipe?: unknown;
  manifest: Manifest;
}

/** The source that a manifest is, or makes. */
export function declaredBy(manifest: Manifest): Declared | undefined {
  if (isKind(manifest, "", "ConfigMap")) return stored("ConfigMap", manifest);
  if (isKind(manifest, "", "Secret")) return stored("Secret", manifest);
  if (isKind(manifest, "bitnami.com", "SealedSecret")) return sealed(manifest);
  if (isKind(manifest, "external-secrets.io", "ExternalSecret")) return external(manifest);
  return undefined;
}

function stored(kind: SourceKind, manifest: Manifest): Declared {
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

function sealed(manifest: Manifest): Declared {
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
  return { kind: "Secret", form: "encrypted", object: { metadata, stringData }, manifest };
}

function external(manifest: Manifest): Declared | undefined {
  const spec = dig(manifest.object, "spec");
  const target = dig(spec, "target");
  if (dig(target, "creationPolicy") === "None" || dig(target, "manifest")) return undefined;
  const from = dig(target, "template") ? ["spec", "target", "template", "metadata"] : ["metadata"];
  const metadata = { ...metadataAt(manifest, ...from), name: textAt(target, "name") ?? manifest.name };
  const recipe = [
    dig(spec, "data"),
    dig(spec, "dataFrom"),
    dig(target, "template", "data"),
    dig(target, "template", "templateFrom"),
  ];
  return { kind: "Secret", form: "external", object: { metadata }, recipe, manifest };
}

function stringsAt(manifest: Manifest, ...path: Path): Strings | undefined {
  return checked<Strings>(manifest, "strings", ...path);
}

/** Without what an export from a cluster brings along, such as a UID, which would change a Secret's digest. */
export function metadataAt(manifest: Manifest, ...path: Path): ObjectMeta {
  const { labels, annotations } = checked<ObjectMeta>(manifest, "metadata", ...path) ?? {};
  return { name: manifest.name, namespace: manifest.namespace, labels, annotations };
}
