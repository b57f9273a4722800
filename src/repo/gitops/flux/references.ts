import { hash } from "node:crypto";
import type { Manifest } from "../../manifests/manifest.ts";
import { isEncrypted } from "../../manifests/objects.ts";
import { Unavailable } from "../../manifests/render.ts";
import { type Fields, fieldsAt, textAt } from "../../manifests/tree.ts";
import type { BuildContext } from "../build.ts";
import type { GitRef } from "../remote.ts";
import type { Revision } from "../revision.ts";

// What a Kustomization and a HelmRelease both refer to: their source, ConfigMaps and Secrets, and a remote cluster.

/** The ConfigMap or Secret that a reference names. It has no `data` here if it is missing, or an operator makes it. */
export function referencedData(
  by: Manifest,
  reference: unknown,
  { lookup }: BuildContext,
): { id: string; source?: Manifest; data?: Map<string, string> } {
  const [kind = "", name = ""] = [textAt(reference, "kind"), textAt(reference, "name")];
  const source = lookup(kind, by.namespace, name);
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

export function sourceOf({ namespace }: Manifest, reference: unknown, { lookup }: BuildContext): Manifest | undefined {
  const [kind, name] = [textAt(reference, "kind"), textAt(reference, "name")];
  return kind && name ? lookup(kind, textAt(reference, "namespace") ?? namespace, name) : undefined;
}

/** An object's `spec`, without the fields that only say how often it is looked at. */
export function versionOf(source: Manifest | undefined): Fields | undefined {
  if (!source) return undefined;
  const { interval, timeout, refreshInterval, ...spec } = fieldsAt(source.object, "spec");
  return spec;
}

/** An OCI artifact or a bucket is often packed from this repository, so it is treated as a source that is not known. */
export function gitRefOf(source: Manifest | undefined): GitRef {
  if (source?.kind !== "GitRepository") return {};
  const [commit, name, semver, tag, branch] = ["commit", "name", "semver", "tag", "branch"].map((field) =>
    textAt(source.object, "spec", "ref", field),
  );
  const ref = commit ?? name ?? semver ?? tag ?? branch;
  const isPinned = ref !== undefined && ref !== branch && !ref.startsWith("refs/heads/");
  return { url: textAt(source.object, "spec", "url"), ref, isPinned };
}

export async function fetchGit(
  source: Manifest | undefined,
  path: string,
  { remotes, revision }: BuildContext,
): Promise<Revision> {
  if (source && source.kind !== "GitRepository")
    throw new Unavailable(`its files are in ${source.kind}/${source.name}, and only charts and Git are fetched`);
  return remotes.git(gitRefOf(source), path, revision);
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
