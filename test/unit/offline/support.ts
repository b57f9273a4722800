import { parseAllDocuments } from "yaml";
import { deployment, type WorkloadOptions } from "../../support/objects.ts";
import { reportOf, restamp } from "../../support/restamp.ts";
import { env } from "../repo/manifests/folder.ts";

export const auto = { "reloader.stakater.com/auto": "true" };

export function app(name: string, envFrom: string[], options: WorkloadOptions = {}) {
  return deployment(name, { annotations: auto, envFrom, ...options });
}

export function run(cwd: string, ...args: string[]) {
  return restamp(args, { cwd, env });
}

export async function report(cwd: string, ...args: string[]): Promise<any> {
  const result = await run(cwd, ...args, "--output", "json");
  return { ...reportOf(result), ...JSON.parse(result.stdout) };
}

/** Each workload's `restamp.io/git-hash`, by name. */
export function hashesIn(text: string): Record<string, string | undefined> {
  const objects = parseAllDocuments(text, { merge: true }).map((document) => document.toJS());
  const workloads = objects
    .flatMap((object) => object?.items ?? object ?? [])
    .filter(({ kind }) => kind === "Deployment");
  return Object.fromEntries(
    workloads.map(({ metadata, spec }) => [metadata.name, spec.template.metadata.annotations?.["restamp.io/git-hash"]]),
  );
}

export const sops = (name: string, ciphertext: string, lastmodified = "then") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  data: { password: `ENC[AES256_GCM,data:${ciphertext},type:str]` },
  sops: { mac: `ENC[${lastmodified}]`, lastmodified },
});

export const sealed = (name: string, ciphertext: string) => ({
  apiVersion: "bitnami.com/v1alpha1",
  kind: "SealedSecret",
  metadata: { name },
  spec: { encryptedData: { password: ciphertext } },
});

export const external = (name: string, key = "vault/a") => ({
  apiVersion: "external-secrets.io/v1",
  kind: "ExternalSecret",
  metadata: { name: "fetcher" },
  spec: { target: { name }, dataFrom: [{ extract: { key } }] },
});

export const release = (values: object, spec: object = {}) => ({
  apiVersion: "helm.toolkit.fluxcd.io/v2",
  kind: "HelmRelease",
  metadata: { name: "plex" },
  spec: { chartRef: { kind: "OCIRepository", name: "app-template" }, values, ...spec },
});
