import { isRemoteUrl } from "../manifests/kustomization.ts";
import { dig, type Fields, listAt, textAt } from "../manifests/tree.ts";
import type { Revision } from "./revision.ts";

/** What stands in for one file of a generator. */
interface StandIn {
  resources?: string[];
  patches?: Fields[];
}

const behaviorKey = "kustomize.config.k8s.io/behavior";

/**
 * KSOPS is a kustomize plugin that only decrypts the files that it lists. Those files are made resources or patches
 * instead, so that the folder builds without the plugin and they are compared by their ciphertext.
 */
export function withoutKsops(
  revision: Revision,
  folder: string,
  kustomization: Fields,
): { kustomization: Fields; read: string[] } {
  const [generators, standIns, read]: [unknown[], StandIn[], string[]] = [[], [], []];
  for (const generator of listAt(kustomization, "generators")) {
    const isFile = typeof generator === "string" && /^\S+\.ya?ml$/.test(generator) && !isRemoteUrl(generator);
    const file = isFile ? revision.resolve(folder, generator) : undefined;
    const found = file ? decryptedBy(file, revision)?.map((name) => standInFor(name, revision, folder)) : undefined;
    if (file && found?.every((each) => each !== undefined)) {
      standIns.push(...found);
      read.push(file);
    } else generators.push(generator);
  }
  if (read.length === 0) return { kustomization, read };
  const resources = [...listAt(kustomization, "resources"), ...standIns.flatMap((each) => each.resources ?? [])];
  // Generators run before patches.
  const patches = [...standIns.flatMap((each) => each.patches ?? []), ...listAt(kustomization, "patches")];
  return { kustomization: { ...kustomization, generators, resources, patches }, read };
}

/** The files that a generator decrypts, if it is KSOPS and does nothing else. */
function decryptedBy(generator: string, revision: Revision): string[] | undefined {
  const settings = revision.document(generator);
  const isPlain = textAt(settings, "kind") === "ksops" && !dig(settings, "secretFrom");
  return isPlain && hasOneObject(revision.textOrEmpty(generator)) ? listAt(settings, "files").map(String) : undefined;
}

/** Nothing stands in for an encrypted kind, or for an object that gets a hash in its name. */
function standInFor(path: string, revision: Revision, folder: string): StandIn | undefined {
  const file = revision.resolve(folder, path);
  const text = revision.textOrEmpty(file);
  if (/kustomize\.config\.k8s\.io\/(?!behavior)|^kind: ENC\[/m.test(text)) return undefined;
  if (!text.includes(behaviorKey)) return { resources: [path] };

  const object = hasOneObject(text) ? revision.document(file) : undefined;
  const behavior = textAt(object, "metadata", "annotations", behaviorKey);
  if (behavior === "merge") return { patches: [{ path }] };
  if (behavior !== "replace") return undefined;
  const [apiVersion, kind] = [textAt(object, "apiVersion"), textAt(object, "kind")];
  const metadata = { name: textAt(object, "metadata", "name"), namespace: textAt(object, "metadata", "namespace") };
  const emptied = { apiVersion, kind, metadata, data: null, stringData: null };
  return { patches: [{ patch: JSON.stringify(emptied) }, { path }] };
}

function hasOneObject(text: string): boolean {
  return text.match(/^kind:/gm)?.length === 1;
}
