import { isRemoteUrl } from "../manifests/kustomization.ts";
import { dig, type Fields, listAt, textAt } from "../manifests/tree.ts";
import type { Revision } from "./revision.ts";

/**
 * KSOPS is a kustomize plugin that only decrypts the files that it lists. Those files are made resources instead, so
 * that the folder builds without the plugin and they are compared by their ciphertext.
 */
export function withoutKsops(
  revision: Revision,
  folder: string,
  kustomization: Fields,
): { kustomization: Fields; read: string[] } {
  const [generators, resources, read]: [unknown[], string[], string[]] = [[], [], []];
  for (const generator of listAt(kustomization, "generators")) {
    const isFile = typeof generator === "string" && /^\S+\.ya?ml$/.test(generator) && !isRemoteUrl(generator);
    const file = isFile ? revision.resolve(folder, generator) : undefined;
    const files = file && decryptedBy(file, revision, folder);
    if (files) {
      resources.push(...files);
      read.push(file);
    } else generators.push(generator);
  }
  if (read.length === 0) return { kustomization, read };
  return {
    kustomization: { ...kustomization, generators, resources: [...listAt(kustomization, "resources"), ...resources] },
    read,
  };
}

/** The files that a generator decrypts, if it is KSOPS and does nothing else. */
function decryptedBy(generator: string, revision: Revision, folder: string): string[] | undefined {
  const settings = revision.document(generator);
  const hasSeveral = revision.textOrEmpty(generator).match(/^kind:/gm)?.length !== 1;
  if (textAt(settings, "kind") !== "ksops" || dig(settings, "secretFrom") || hasSeveral) return undefined;
  const files = listAt(settings, "files").map(String);
  // Only a generator's output can merge into another object, or get a hash in its name. A kind may be encrypted too.
  const needsPlugin = (file: string): boolean =>
    /kustomize\.config\.k8s\.io\/|^kind: ENC\[/m.test(revision.textOrEmpty(revision.resolve(folder, file)));
  return files.some(needsPlugin) ? undefined : files;
}
