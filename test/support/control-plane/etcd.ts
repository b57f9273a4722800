import type { KubeObject } from "./api.ts";

/** The API server files these groups under the resource's name alone, and custom resources under their group too. */
const builtIn = /^(v1|(apps|batch|coordination\.k8s\.io)\/v1)$/;
const mostWritesInTransaction = 128;

/**
 * Writes namespaced objects straight into etcd. Unlike a request to the API server, this keeps their UIDs, their
 * creation times, their `managedFields` and their status.
 */
export async function putInEtcd(etcdUrl: string, objects: KubeObject[]): Promise<void> {
  const base64 = (text: string): string => Buffer.from(text).toString("base64");
  const writes = objects.map((object) => ({
    requestPut: { key: base64(keyOf(object)), value: base64(JSON.stringify(object)) },
  }));
  while (writes.length > 0) {
    const body = JSON.stringify({ success: writes.splice(0, mostWritesInTransaction) });
    const response = await fetch(`${etcdUrl}/v3/kv/txn`, { method: "POST", body });
    const answer = await response.text();
    if (!response.ok) throw new Error(`etcd refused the objects: ${answer}`);
  }
}

function keyOf({ apiVersion, kind, metadata }: KubeObject): string {
  const group = builtIn.test(apiVersion) ? "" : `${apiVersion.split("/")[0]}/`;
  const plural = kind.toLowerCase() + (kind.endsWith("s") ? "es" : "s");
  return `/registry/${group}${plural}/${metadata.namespace}/${metadata.name}`;
}
