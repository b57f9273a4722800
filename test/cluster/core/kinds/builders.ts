import {
  type KubeObject,
  type Metadata,
  podTemplate,
  workload,
  type WorkloadKind,
  type WorkloadOptions,
} from "../../../support/objects.ts";
import { apiVersions } from "./crds.ts";

export const everyKind = [
  "Deployment",
  "StatefulSet",
  "DaemonSet",
  "CronJob",
  "Job",
  "Rollout",
  "DeploymentConfig",
  "Octopus",
];

/** A workload of any kind. `job` adds to the spec of a Job, or of a CronJob's Jobs. */
export function anyWorkload(kind: string, name: string, options: WorkloadOptions & { job?: object } = {}): KubeObject {
  const { labels, annotations, replicas = 1, pod, job } = options;
  const template = podTemplate(name, options);
  const run = { template: podTemplate(name, { ...options, pod: { restartPolicy: "Never", ...pod } }), ...job };
  const specs: Record<string, object> = {
    Job: run,
    CronJob: { schedule: "0 0 29 2 *", jobTemplate: { spec: run } },
    Rollout: { replicas, selector: { matchLabels: { app: name } }, template },
    DeploymentConfig: { replicas, selector: { app: name }, template },
    CloneSet: { replicas, selector: { matchLabels: { app: name } }, template },
    Octopus: { arms: { pod: template } },
    Sieve: { template },
  };
  if (!specs[kind]) return workload(kind as WorkloadKind, name, options);
  const spec = { ...specs[kind], ...options.spec };
  return { apiVersion: apiVersions[kind] ?? "batch/v1", kind, metadata: { name, labels, annotations }, spec };
}

export function templateIn({ spec }: KubeObject): any {
  return spec.template ?? spec.arms?.pod ?? spec.jobTemplate.spec.template;
}

export function tokenIn(object: KubeObject): string | undefined {
  return templateIn(object).metadata?.annotations?.["restamp.io/restart"];
}

export function providerClass(name: string, metadata: Metadata = {}): KubeObject {
  const kind = "SecretProviderClass";
  return { apiVersion: apiVersions[kind]!, kind, metadata: { name, ...metadata }, spec: { provider: "vault" } };
}

/** What the CSI driver writes once `pod` has mounted `version` of the class. */
export function mountReport(className: string, pod: string, version: string, metadata: Metadata = {}): KubeObject {
  const kind = "SecretProviderClassPodStatus";
  return {
    apiVersion: apiVersions[kind]!,
    kind,
    metadata: { name: `${pod}-${className}`, ...metadata },
    status: { podName: pod, secretProviderClassName: className, mounted: true, objects: [{ id: "db", version }] },
  };
}

export function csiVolume(className: string): object {
  return { csi: { driver: "secrets-store.csi.k8s.io", volumeAttributes: { secretProviderClass: className } } };
}

export function mounting(volume: object): WorkloadOptions {
  return {
    container: { volumeMounts: [{ name: "v", mountPath: "/v" }] },
    pod: { volumes: [{ name: "v", ...volume }] },
  };
}
