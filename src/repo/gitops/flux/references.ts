import { hash } from "node:crypto";
import type { Manifest } from "../../manifests/manifest.ts";
import { isEncrypted } from "../../manifests/objects.ts";
import { type Fields, fieldsAt, textAt } from "../../manifests/tree.ts";
import type { BuildContext } from "../build.ts";

// What a Kustomization and a HelmRelease both refer to: ConfigMaps and Secrets, and a remote cluster.

/** With one of these, a controller fills an empty ConfigMap or Secret from the `namespace/name` that it gives. */
const copyKeys = [
  "fluxcd.controlplane.io/copyFrom",
  "reflector.v1.k8s.emberstack.com/reflects",
  "replicator.v1.mittwald.de/replicate-from",
];

/** The ConfigMap or Secret that a reference names. It has no `data` here if it is missing, or an operator makes it. */
export function referencedData(
  by: Manifest,
  reference: unknown,
  { lookup }: BuildContext,
): { id: string; source?: Manifest; data?: Map<string, string> } {
  const [kind = "", name = ""] = [textAt(reference, "kind"), textAt(reference, "name")];
  const named = lookup(kind, by.namespace, name);
  const original = copyKeys
    .map((key) => textAt(named?.object, "metadata", "annotations", key))
    .find(Boolean)
    ?.split("/");
  const source = original ? lookup(kind, original.at(-2) ?? by.namespace, original.at(-1)!) : named;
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

/** An object's `spec`, without the fields that only say how often it is looked at. */
export function versionOf(source: Manifest | undefined): Fields | undefined {
  if (!source) return undefined;
  const { interval, timeout, refreshInterval, ...spec } = fieldsAt(source.object, "spec");
  return spec;
}

export function remoteCluster(spec: Fields): string | undefined {
  return textAt(spec, "kubeConfig", "secretRef", "name") ?? textAt(spec, "kubeConfig", "configMapRef", "name");
}

export function withCommonMetadata(manifest: Manifest, { commonMetadata }: Fields): Manifest {
  if (!commonMetadata) return manifest;
  const metadata = { ...fieldsAt(manifest.object, "metadata") };
  for (const field of ["labels", "annotations"])
    metadata[field] = { ...fieldsAt(metadata, field), ...fieldsAt(commonMetadata, field) };
  return { ...manifest, object: { ...manifest.object, metadata } };
}

/** Valid as a name, a namespace and a host. */
export function placeholder(seed: string): string {
  return `unknown-${hash("sha256", seed).slice(0, 8)}`;
}

/** A variable that nothing filled in, or the placeholder that stands for one. */
export const unknownPart = /\$\{[^}]*\}|unknown-[0-9a-f]{8}/;
