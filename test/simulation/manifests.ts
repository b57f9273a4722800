import { configMap, type KubeObject, type Metadata, secret, workload } from "../support/objects.ts";
import { type Blueprint, ruleSets, type SourceId, sourceIds, type Use } from "./history.ts";
import type { Data } from "./world.ts";

export const ignoreKey = "reloader.stakater.com/ignore";
export const holdKey = "restamp.io/hold";

/** Its creation is when Restamp was installed. */
export const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "restamp" } };

export function split(id: SourceId): [kind: string, name: string] {
  return id.split("/") as [string, string];
}

export function sourceManifest(id: SourceId, data: Data, metadata: Metadata): KubeObject {
  const [kind, name] = split(id);
  return (kind === "Secret" ? secret : configMap)(name, data, metadata);
}

export function dataOf({ kind, data = {} }: KubeObject): Data {
  if (kind !== "Secret") return data;
  return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, atob(value)]));
}

/** It leaves the replicas to whoever scales it. */
export function workloadManifest(name: string, { kind, variant, rules, uses }: Blueprint, release: number): KubeObject {
  const references = sourceIds.map((id, index) => referenceTo(id, uses[index]!));
  const container = {
    envFrom: references.flatMap(({ envFrom }) => envFrom ?? []),
    env: references.flatMap(({ env }) => env ?? []),
  };
  const spec = { replicas: undefined, strategy: kind === "Deployment" && variant ? { type: "Recreate" } : undefined };
  return workload(kind, name, { annotations: ruleSets[rules], image: `app:${release}`, container, spec });
}

function referenceTo(id: SourceId, use: Use): { envFrom?: object; env?: object } {
  const [kind, name] = split(id);
  const [field, optional] = [kind === "Secret" ? "secret" : "configMap", use.endsWith("?")];
  if (use === "none") return {};
  if (use.startsWith("all")) return { envFrom: { [`${field}Ref`]: { name, optional } } };
  return { env: { name: name.toUpperCase(), valueFrom: { [`${field}KeyRef`]: { name, key: "a", optional } } } };
}

/** The inverse of `referenceTo`. */
export function useOf(podSpec: any, id: SourceId): Use {
  const [{ envFrom = [], env = [] }] = podSpec.containers;
  const name = split(id)[1];
  const whole = envFrom.map((from: any) => from.configMapRef ?? from.secretRef).find((ref: any) => ref.name === name);
  if (whole) return whole.optional ? "all?" : "all";
  const refs = env.map(({ valueFrom }: any) => valueFrom?.configMapKeyRef ?? valueFrom?.secretKeyRef);
  const single = refs.find((ref: any) => ref?.name === name);
  return !single ? "none" : single.optional ? "a?" : "a";
}

export function requires(podSpec: any, id: SourceId): boolean {
  return ["all", "a"].includes(useOf(podSpec, id));
}

/** Something keeps its controller from replacing pods. */
export function isFrozen({ spec }: KubeObject): boolean {
  return spec.paused || spec.updateStrategy?.type === "OnDelete" || spec.updateStrategy?.rollingUpdate?.partition > 0;
}

export function freezing({ kind, variant }: Blueprint, frozen: boolean): object {
  if (kind === "Deployment") return { paused: frozen };
  if (kind === "StatefulSet" && variant) return { updateStrategy: { rollingUpdate: { partition: Number(frozen) } } };
  return { updateStrategy: frozen ? { type: "OnDelete", rollingUpdate: null } : { type: "RollingUpdate" } };
}
