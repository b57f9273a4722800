import { type Right, standardRights, stateRights } from "../../src/core/model/rights.ts";
import { container, metricsPort, pod, serving } from "./pod.ts";
import { grant, serviceAccount } from "./rbac.ts";
import { noted } from "./yaml.ts";

const name = "my-app";
const clusterCa = "kube-root-ca.crt";
const appLabels = { "app.kubernetes.io/name": name };

const rights: Right[] = [
  { group: "apps", resources: ["deployments"], names: [name], verbs: ["get", "patch"], why: "Its own workload" },
  { group: "", resources: ["configmaps", "secrets"], names: [name], verbs: ["get"], why: "That workload's sources" },
  { group: "", resources: ["configmaps"], names: [clusterCa], verbs: ["get"], why: "Check that a new pod could start" },
  ...standardRights.pods,
  ...standardRights.events,
  ...stateRights,
];

/** What Kubernetes would mount in every container. */
const apiAccess = {
  name: "api-access",
  projected: {
    sources: [
      { serviceAccountToken: { path: "token" } },
      { configMap: { name: clusterCa, items: [{ key: "ca.crt", path: "ca.crt" }] } },
    ],
  },
};

const app = {
  name: "app",
  image: "my-app:1.0",
  envFrom: [{ configMapRef: { name } }, { secretRef: { name, optional: true } }],
  resources: { requests: { cpu: "10m", memory: "32Mi" } },
  securityContext: container.securityContext,
};

const sidecar = {
  ...container,
  args: [
    "run",
    `--workload=Deployment/${name}`,
    noted("A watch would need the right to read every Secret here.", "--watch=false"),
  ],
  volumeMounts: [
    ...container.volumeMounts,
    { name: apiAccess.name, mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true },
  ],
  // Unnamed, since a port's name is unique in a pod and the application is likely to want "http".
  livenessProbe: { ...serving.livenessProbe, httpGet: { path: "/healthz", port: metricsPort } },
};

export const sidecarRbac = [serviceAccount(name), ...grant("Role", `${name}-restamp`, rights, name)];

export const sidecarApp = [
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { GREETING: "hello" } },
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: {
      name,
      annotations: {
        "reloader.stakater.com/auto": "true",
        "configmaps.exclude.reloader.stakater.com/reload": clusterCa,
      },
    },
    spec: {
      selector: { matchLabels: appLabels },
      template: {
        metadata: { labels: appLabels },
        spec: {
          serviceAccountName: name,
          automountServiceAccountToken: false,
          securityContext: pod.securityContext,
          containers: [
            app,
            noted("No readiness probe: Restamp's troubles must not take the application out of service.", sidecar),
          ],
          volumes: [...pod.volumes, noted("Only the sidecar mounts the token.", apiAccess)],
        },
      },
    },
  },
];
