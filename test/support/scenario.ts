import { expect } from "vitest";
import type { Sandbox } from "./namespace.ts";
import { configMap, type KubeObject, workload, type WorkloadKind, type WorkloadOptions } from "./objects.ts";
import { reconcile } from "./restamp.ts";

export const auto = { "reloader.stakater.com/auto": "true" };
export const appKinds: WorkloadKind[] = ["Deployment", "StatefulSet", "DaemonSet"];

/** The workload `web`, which has opted in and takes its environment from the ConfigMap `app`. */
export function web(options: WorkloadOptions = {}, kind: WorkloadKind = "Deployment"): KubeObject {
  return workload(kind, "web", { annotations: auto, envFrom: ["ConfigMap/app"], ...options });
}

export function app(value: string): KubeObject {
  return configMap("app", { value });
}

/** Applies the objects in order, and waits for the workloads among them to roll out. */
export async function deploy(ns: Sandbox, ...objects: KubeObject[]): Promise<void> {
  await ns.apply(...objects);
  await allRolledOut(ns, objects);
}

export async function allRolledOut(ns: Sandbox, objects: KubeObject[]): Promise<void> {
  const workloads = objects.filter(({ kind }) => appKinds.includes(kind as WorkloadKind));
  await Promise.all(workloads.map(({ kind, metadata }) => ns.rolledOut(kind, metadata.name)));
}

/** Deploys the objects and has a first pass adopt them. */
export async function adopt(ns: Sandbox, objects: KubeObject[], ...args: string[]): Promise<void> {
  await deploy(ns, ...objects);
  expect(Object.keys((await reconcile(ns, ...args)).summary)).toEqual(["adopted"]);
  // A stamp raises a Deployment's generation. Until its controller has seen that, it is not the fittest canary.
  await allRolledOut(ns, objects);
}

export async function stampOf(ns: Sandbox, name = "web", kind = "Deployment"): Promise<any> {
  const text = (await ns.get(kind, name)).metadata.annotations?.["restamp.io/stamp"];
  return text && JSON.parse(text);
}

export async function tokenOf(ns: Sandbox, name = "web", kind = "Deployment"): Promise<string | undefined> {
  return (await ns.get(kind, name)).spec.template.metadata.annotations?.["restamp.io/restart"];
}

/** How many pod templates the workload has had, once its controller is done with the last. */
export async function rollouts(ns: Sandbox, name = "web", kind = "Deployment"): Promise<number> {
  await ns.rolledOut(kind, name);
  return (await ns.revisions(kind, name)).length;
}

/** The `value` in the ConfigMap `app` that each live pod started with. */
export async function running(ns: Sandbox, name = "web"): Promise<(string | undefined)[]> {
  return (await ns.startedWith(name, "ConfigMap/app")).map((data) => data?.value);
}
