import { admissionGroup, pinPolicy, pinTableDefinition } from "../../scripts/deploy/pins.ts";
import { versionsIn } from "../../src/core/kinds/pod-versions.ts";
import { eventually } from "./eventually.ts";
import type { Sandbox } from "./namespace.ts";
import type { KubeObject } from "./objects.ts";

/** Installs the PinTable and the policy on a local control plane. The demo and the benchmark use it without vitest. */
export async function installPins(ns: Sandbox): Promise<void> {
  for (const object of [pinTableDefinition, ...pinPolicy(`${admissionGroup}/v1beta1`)])
    await eventually(() => ns.applyAs("install", object as KubeObject));
}

/** Waits until the API server has loaded the policy and found the resource that it reads, which can take half a minute. */
export async function untilPinsWork(
  ns: Sandbox,
  wait: (check: () => Promise<void>) => Promise<void> = eventually,
): Promise<void> {
  const revisions = { "1/": { "ConfigMap/probe": "probe-restamp-0000000000" } };
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "probe-1", uid: "1" };
  const pod = {
    metadata: { name: "probe", ownerReferences: [owner] },
    spec: { containers: [{ name: "app", image: "app", envFrom: [{ configMapRef: { name: "probe" } }] }] },
  };
  await wait(async () => {
    await ns.apply({ apiVersion: "restamp.io/v1", kind: "PinTable", metadata: { name: "restamp" }, revisions });
    const { spec } = await ns.api.post(`/api/v1/namespaces/${ns.name}/pods?dryRun=All`, pod);
    if (!versionsIn(spec)) throw new Error("the policy does not pin pods yet");
  });
  await ns.delete("PinTable", "restamp");
}

/** The id of what the pod reads in place of a source: a version, or the source itself. */
export function readBy({ spec }: KubeObject, source = "ConfigMap/app"): string {
  const version = versionsIn(spec)?.[source];
  return version ? source.replace(/\/.*/, `/${version}`) : source;
}
