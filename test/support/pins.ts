import { expect } from "vitest";
import { versionsIn } from "../../src/core/kinds/pod-versions.ts";
import { eventually } from "./eventually.ts";
import type { Sandbox } from "./namespace.ts";
import type { KubeObject } from "./objects.ts";

/** Waits until the API server has loaded the policy and found the resource that it reads, which can take half a minute. */
export async function untilPinsWork(
  ns: Sandbox,
  wait: (check: () => Promise<void>) => Promise<void> = eventually,
): Promise<void> {
  const revisions = { "ReplicaSet/probe-1/": { "ConfigMap/probe": "probe-restamp-0000000000" } };
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "probe-1", uid: "1" };
  const pod = {
    metadata: { name: "probe", ownerReferences: [owner] },
    spec: { containers: [{ name: "app", image: "app", envFrom: [{ configMapRef: { name: "probe" } }] }] },
  };
  await wait(async () => {
    await ns.apply({ apiVersion: "restamp.io/v1", kind: "PinTable", metadata: { name: "restamp" }, revisions });
    expect(versionsIn((await ns.api.post(`/api/v1/namespaces/${ns.name}/pods?dryRun=All`, pod)).spec)).toBeDefined();
  });
  await ns.delete("PinTable", "restamp");
}

/** The id of what the pod reads in place of a source: a version, or the source itself. */
export function readBy({ spec }: KubeObject, source = "ConfigMap/app"): string {
  const version = versionsIn(spec)?.[source];
  return version ? source.replace(/\/.*/, `/${version}`) : source;
}
