import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Api, KubeObject } from "../api.ts";

/** The data of a namespace's ConfigMaps and Secrets, decoded, by names such as `ConfigMap/app`. */
export type Config = Record<string, Record<string, string>>;

export const notHelmReleases = "type!=helm.sh/release.v1";

/** Reads the API server and not a watch cache, which could lag behind a write that came before the pod. */
export async function readConfig(api: Api, namespace: string): Promise<Config> {
  const [configMaps, secrets] = await Promise.all([
    api.get(`/api/v1/namespaces/${namespace}/configmaps`),
    api.get(`/api/v1/namespaces/${namespace}/secrets?fieldSelector=${encodeURIComponent(notHelmReleases)}`),
  ]);
  return Object.fromEntries([
    ...configMaps.items.map(({ metadata, data, binaryData }: KubeObject) => [
      `ConfigMap/${metadata.name}`,
      { ...data, ...decode(binaryData) },
    ]),
    ...secrets.items.map(({ metadata, data }: KubeObject) => [`Secret/${metadata.name}`, decode(data)]),
  ]);
}

function decode(data: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]));
}

/**
 * Saves the config to a file, and returns its name, for the container's ID. On the pod itself it would hit the
 * size limit of annotations, and put Secret values where the tests for leaks look.
 */
export async function recordConfig(directory: string, config: Config): Promise<string> {
  const record = randomUUID();
  await writeFile(recordFile(directory, record), JSON.stringify(config));
  return record;
}

/** The namespace's config when the pod's containers last started, or `undefined` if they never have. */
export async function configAtStart(directory: string, pod: KubeObject): Promise<Config | undefined> {
  const containerId = pod.status.containerStatuses?.[0]?.containerID;
  return containerId && JSON.parse(await readFile(recordFile(directory, new URL(containerId).host), "utf8"));
}

function recordFile(directory: string, record: string): string {
  return join(directory, `started-${record}.json`);
}
