import type { KubeObject } from "./control-plane/api.ts";

export type { KubeObject };
export type WorkloadKind = "Deployment" | "StatefulSet" | "DaemonSet";

type Strings = Record<string, string>;

export interface Metadata {
  labels?: Strings;
  annotations?: Strings;
}

export interface WorkloadOptions extends Metadata {
  templateAnnotations?: Strings;
  image?: string;
  replicas?: number;
  /** Sources such as `ConfigMap/x` and `Secret/y`. */
  envFrom?: string[];
  /** These three override fields of the container, the pod's spec and the workload's spec. */
  container?: object;
  pod?: object;
  spec?: object;
}

export function configMap(name: string, data: Strings, metadata: Metadata = {}): KubeObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export function secret(name: string, values: Strings, options: Metadata & { type?: string } = {}): KubeObject {
  const { type = "Opaque", ...metadata } = options;
  const data = Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
  return { apiVersion: "v1", kind: "Secret", metadata: { name, ...metadata }, type, data: Object.fromEntries(data) };
}

/** A workload whose pods carry the label `app=name`. */
export function workload(kind: WorkloadKind, name: string, options: WorkloadOptions = {}): KubeObject {
  const { labels, annotations, replicas = 1 } = options;
  return withoutUndefined({
    apiVersion: "apps/v1",
    kind,
    metadata: { name, labels, annotations },
    spec: {
      replicas: kind === "DaemonSet" ? undefined : replicas,
      serviceName: kind === "StatefulSet" ? name : undefined,
      selector: { matchLabels: { app: name } },
      template: podTemplate(name, options),
      ...options.spec,
    },
  });
}

export function deployment(name: string, options?: WorkloadOptions): KubeObject {
  return workload("Deployment", name, options);
}

/** The template of `workload`, for Jobs and custom kinds. */
export function podTemplate(name: string, options: WorkloadOptions = {}): { metadata: any; spec: any } {
  const { templateAnnotations, image = "app:1", envFrom, container, pod } = options;
  return withoutUndefined({
    metadata: { labels: { app: name }, annotations: templateAnnotations },
    spec: { containers: [{ name: "app", image, envFrom: envFrom?.map(envSource), ...container }], ...pod },
  });
}

function envSource(source: string): object {
  const [kind, name] = source.split("/");
  if (kind === "ConfigMap") return { configMapRef: { name } };
  if (kind === "Secret") return { secretRef: { name } };
  throw new Error(`envFrom takes ConfigMap/NAME or Secret/NAME, not "${source}"`);
}

/** So that an object is the same in memory, as JSON and as YAML. */
function withoutUndefined<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

export const anyFields = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

/** A CRD, which by default takes any fields. */
export function definition(
  apiVersion: string,
  kind: string,
  plural = `${kind.toLowerCase()}s`,
  schema: object = anyFields,
  subresources?: object,
): KubeObject {
  const [group, name] = apiVersion.split("/");
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    // Groups under k8s.io need it, and the others do not mind.
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved" } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema: { openAPIV3Schema: schema }, subresources }],
    },
  };
}
