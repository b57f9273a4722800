import { expect, inject } from "vitest";
import { Sandbox } from "../../support/namespace.ts";
import { workload } from "../../support/objects.ts";
import { readBy, untilPinsWork } from "../../support/pins.ts";
import { reconcile, restamp } from "../../support/restamp.ts";
import { isReady } from "../../support/rollout.ts";
import { eventually } from "../../support/sandbox.ts";
import { adopt, auto } from "../../support/scenario.ts";
import { kustomize } from "../../unit/deploy/render.ts";

/** The policy does nothing in a namespace that has no pins, so it can stay on the shared control plane. */
export async function installPolicy() {
  const ns = await Sandbox.create(inject("cluster"));
  const objects = await kustomize("kustomize/base", { components: ["pin"] });
  await ns.applyAs("install", ...objects.filter(({ kind }) => /Admission|Definition/.test(kind)));
  await untilPinsWork(ns);
}

export const consumer = (name, options = {}, kind: any = "Deployment") =>
  workload(kind, name, { annotations: auto, envFrom: ["ConfigMap/app"], ...options });

export const pinned = (ns, ...args) => reconcile(ns, "--pin", ...args);
export const command = (ns, ...args) => restamp([...args, "--kubeconfig", ns.kubeconfig, "-n", ns.name]);

export async function adoptPinned(ns, objects, ...args) {
  await adopt(ns, objects, "--pin", ...args);
  // A workload's revision may be newer than the pass that adopted it.
  await pinned(ns, ...args);
  await ns.nextSecond();
}

/** The `value` that each live pod started with, from the source or from its version. */
export async function valuesIn(ns, name, source = "ConfigMap/app") {
  return Promise.all(
    (await ns.pods(name)).map(async (pod) => (await ns.podStartedWith(pod, readBy(pod, source)))?.value),
  );
}

export function untilServing(ns, name, values, between?: () => Promise<unknown>) {
  return eventually(async () => {
    await between?.();
    expect(await valuesIn(ns, name), name).toEqual(values);
    expect((await ns.pods(name)).every(isReady), name).toBe(true);
  });
}

export async function deletePods(ns, ...names) {
  for (const name of names) for (const pod of await ns.pods(name)) await ns.delete("Pod", pod.metadata.name);
}

export async function versionsKept(ns, kind = "ConfigMap") {
  return ns.list(kind, "restamp.io/version");
}
