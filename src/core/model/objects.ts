/** A collection that the API server serves, such as `apps/v1` `deployments`. */
export interface Resource {
  apiVersion: string;
  plural: string;
}

// Kubernetes objects as they arrive in JSON, cut down to the fields that Restamp reads.

export type Strings = Record<string, string>;

export interface ManagedFields {
  manager?: string;
  time?: string;
  subresource?: string;
  fieldsV1?: FieldSet;
}

export interface FieldSet {
  [field: string]: FieldSet | undefined;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

/** A manifest in a file has none of the fields that the API server adds. */
export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Strings;
  annotations?: Strings;
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  metadata: ObjectMeta;
}

/** The object that is responsible for this one. */
export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

export interface SourceObject extends KubeObject {
  type?: string;
  immutable?: boolean;
  data?: Strings;
  binaryData?: Strings;
  stringData?: Strings;
}

export interface NameRef {
  name?: string;
  optional?: boolean;
}

export interface KeyRef extends NameRef {
  key: string;
}

export interface ItemsRef extends NameRef {
  items?: { key: string; path?: string }[];
}

export interface VolumeMount {
  name: string;
  mountPath?: string;
  subPath?: string;
  subPathExpr?: string;
}

export interface Container {
  name: string;
  image?: string;
  args?: string[];
  restartPolicy?: string;
  ports?: { name?: string; containerPort: number; protocol?: string }[];
  readinessProbe?: { periodSeconds?: number; failureThreshold?: number };
  env?: { name: string; value?: string; valueFrom?: { configMapKeyRef?: KeyRef; secretKeyRef?: KeyRef } }[];
  envFrom?: { configMapRef?: NameRef; secretRef?: NameRef }[];
  volumeMounts?: VolumeMount[];
}

export const storagePlugins = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"] as const;

export interface Volume extends Partial<Record<(typeof storagePlugins)[number], { secretRef?: NameRef }>> {
  name: string;
  configMap?: ItemsRef;
  secret?: ItemsRef & { secretName?: string };
  projected?: { sources?: { configMap?: ItemsRef; secret?: ItemsRef }[] };
  csi?: { nodePublishSecretRef?: NameRef; volumeAttributes?: Strings };
  azureFile?: { secretName?: string };
  persistentVolumeClaim?: { claimName?: string };
  emptyDir?: object;
  downwardAPI?: object;
}

export interface PodSpec {
  nodeName?: string;
  serviceAccountName?: string;
  hostNetwork?: boolean;
  hostPID?: boolean;
  shareProcessNamespace?: boolean;
  containers?: Container[];
  initContainers?: Container[];
  volumes?: Volume[];
}

export interface PodTemplate {
  metadata?: { labels?: Strings; annotations?: Strings };
  spec?: PodSpec;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

/** Epoch milliseconds. Kubernetes keeps whole seconds, so two times in the same second are equal. */
export function timeOf(timestamp: string | undefined): number {
  return timestamp ? Date.parse(timestamp) : 0;
}

export function valueAt(object: unknown, path: readonly string[]): unknown {
  return path.reduce((parent, field) => (parent as Record<string, unknown> | null | undefined)?.[field], object);
}

/** The inverse of `valueAt`: `nested(["a", "b"], x)` is `{ a: { b: x } }`. */
export function nested(path: readonly string[], value: object): object {
  return path.reduceRight((child, field) => ({ [field]: child }), value);
}

export function without(map: Strings | undefined, unwanted: (key: string) => boolean): Strings {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !unwanted(key)));
}

/** Labels and annotations are maps of users' keys, and `constructor` is a valid one. */
export function own<T>(map: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}

export function isFields(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** What central rules give to an object. */
export interface CentralAnnotations {
  annotations: Strings;
  /** The rule and the line behind each. */
  origins: Strings;
}

/** Sets only the fields that have a value. An undefined one takes memory too, in objects that a pass holds by the thousand. */
export function withDefined<T extends object>(target: T, fields: Partial<T>): T {
  for (const key in fields) if (fields[key] !== undefined) target[key] = fields[key];
  return target;
}
