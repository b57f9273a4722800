import { historyConfigMapName, keySecretName, stateConfigMapName } from "./names.ts";
import { pinPolicyName } from "./pins.ts";

/** One RBAC rule. Its reason goes into the manifests and the manual. */
export interface Right {
  group: string;
  resources: string[];
  verbs: string[];
  names?: string[];
  why: string;
}

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

const read = ["get", "list", "watch"];
const restart = [...read, "patch"];

/** What every install has wherever it looks after workloads. The chart can leave some of the groups out. */
export const standardRights = {
  configmaps: [{ group: "", resources: ["configmaps"], verbs: read, why: "Hash ConfigMaps and notice changes" }],
  secrets: [{ group: "", resources: ["secrets"], verbs: read, why: "Hash Secrets and notice changes" }],
  workloads: [
    {
      group: "apps",
      resources: ["deployments", "statefulsets", "daemonsets"],
      verbs: restart,
      why: "Write the stamp and the restart token",
    },
  ],
  cronjobs: [
    { group: "batch", resources: ["cronjobs"], verbs: restart, why: "Write the stamp on a CronJob" },
    {
      group: "batch",
      resources: ["jobs"],
      verbs: ["list", "create", "patch"],
      why: "Start one Job from a CronJob, then give it its TTL",
    },
  ],
  jobs: [
    {
      group: "batch",
      resources: ["jobs"],
      verbs: [...restart, "create", "delete"],
      why: "Stamp a Job, and recreate it to run it again",
    },
  ],
  pods: [
    {
      group: "",
      resources: ["pods"],
      verbs: ["list", "watch"],
      why: "See whether pods already have the new config, or crash",
    },
    {
      group: "apps",
      resources: ["replicasets", "controllerrevisions"],
      verbs: ["list", "watch"],
      why: "Find the newest revision, and recognise a rollback",
    },
  ],
  events: [{ group: "", resources: ["events"], verbs: ["create"], why: "Report on the workload itself" }],
} satisfies Record<string, Right[]>;

/** What it has in its own namespace alone. */
export const stateRights: Right[] = [
  {
    group: "coordination.k8s.io",
    resources: ["leases"],
    names: ["restamp", "restamp-leader"],
    verbs: ["get", "update"],
    why: "Take turns with other passes, and choose a leader",
  },
  {
    group: "coordination.k8s.io",
    resources: ["leases"],
    verbs: ["create"],
    why: "Create those Leases; RBAC cannot limit a create to one name",
  },
  {
    group: "",
    resources: ["secrets"],
    names: [keySecretName],
    verbs: ["get", "patch"],
    why: "Fill and read its own key, which is never a source",
  },
  {
    group: "",
    resources: ["configmaps"],
    names: [stateConfigMapName, historyConfigMapName],
    verbs: ["get", "update"],
    why: "Keep halts, freezes, approvals and the history; neither is ever a source",
  },
];

/** For `run --shadow`, which may read what an install reads and write none of it. */
export const shadowRights: Right[] = Object.values<Right[]>(standardRights)
  .flat()
  .map((right) => ({ ...right, verbs: right.verbs.filter((verb) => read.includes(verb)), why: "Read only" }))
  .filter(({ verbs }) => verbs.length > 0);

/** For a person who freezes, approves and reads the history. They can read no Secret. */
export const operatorRights = {
  cluster: [
    { group: "", resources: ["configmaps"], names: [stateConfigMapName], verbs: ["list"], why: "Find the install" },
    { group: "", resources: ["namespaces"], verbs: ["get", "list"], why: "Check the namespaces of a freeze" },
    {
      group: "apps",
      resources: ["deployments", "statefulsets", "daemonsets"],
      verbs: ["get", "list"],
      why: "Read the change that waits in a stamp",
    },
    { group: "batch", resources: ["cronjobs", "jobs"], verbs: ["get", "list"], why: "The same for CronJobs and Jobs" },
    { group: "restamp.io", resources: ["pintables"], verbs: ["get"], why: "List versions, and roll back" },
  ],
  state: [
    {
      group: "",
      resources: ["configmaps"],
      names: [stateConfigMapName, historyConfigMapName],
      verbs: ["get", "update"],
      why: "Freeze, approve, and read the history",
    },
    {
      group: "coordination.k8s.io",
      resources: ["leases"],
      names: ["restamp"],
      verbs: ["get"],
      why: "See when the last pass was made",
    },
  ],
} satisfies Record<string, Right[]>;

const reloadRights: Right[] = [
  { group: "", resources: ["pods"], verbs: ["patch"], why: "Prompt the kubelet, and note each reload on its pod" },
  { group: "", resources: ["pods/exec"], verbs: ["get", "create"], why: "Check a pod's files, and send a signal" },
];

/** Each is a kustomize component of this name, and a switch in the chart. */
export const optionalRights = {
  "argo-rollouts": [
    { group: "argoproj.io", resources: ["rollouts"], verbs: restart, why: "Stamp and restart Argo Rollouts" },
  ],
  openshift: [
    {
      group: "apps.openshift.io",
      resources: ["deploymentconfigs"],
      verbs: restart,
      why: "Stamp and restart DeploymentConfigs",
    },
    {
      group: "apps.openshift.io",
      resources: ["deploymentconfigs/instantiate"],
      verbs: ["create"],
      why: "Roll out one that has no ConfigChange trigger",
    },
    { group: "", resources: ["replicationcontrollers"], verbs: ["list"], why: "Find a DeploymentConfig's revisions" },
  ],
  csi: [
    {
      group: "secrets-store.csi.x-k8s.io",
      resources: ["secretproviderclasses", "secretproviderclasspodstatuses"],
      verbs: read,
      why: "Read the versions that the Secrets Store CSI driver has mounted",
    },
  ],
  eviction: [{ group: "", resources: ["pods/eviction"], verbs: ["create"], why: "Restart with the strategy evict" }],
  "reload-signal": reloadRights,
  "reload-http": [
    ...reloadRights,
    { group: "", resources: ["pods/proxy"], verbs: ["create"], why: "POST to a declared port of a pod" },
  ],
  "checks-http": [
    {
      group: "",
      resources: ["pods", "pods/proxy"],
      verbs: ["get"],
      why: "Ask a declared port of a pod for its health",
    },
  ],
  flux: [
    {
      group: "helm.toolkit.fluxcd.io",
      resources: ["helmreleases"],
      verbs: ["list"],
      why: "Follow a Flux Kustomization to its HelmReleases",
    },
  ],
  "namespace-selector": [
    {
      group: "",
      resources: ["namespaces"],
      verbs: ["list", "watch"],
      why: "Find the namespaces that a selector matches",
    },
  ],
  "custom-kind": [
    { group: "example.com", resources: ["widgets"], verbs: restart, why: "Stamp and restart a kind that you declare" },
  ],
  pin: [
    {
      group: "",
      resources: ["configmaps"],
      verbs: ["create", "delete"],
      why: "Keep versions; a policy confines this to them",
    },
    {
      group: "restamp.io",
      resources: ["pintables"],
      verbs: ["get", "list", "create", "update"],
      why: "Keep each namespace's pins",
    },
    {
      group: "",
      resources: ["pods/eviction"],
      verbs: ["create"],
      why: "Replace a pod that is down on a halted version",
    },
    {
      group: "admissionregistration.k8s.io",
      resources: ["mutatingadmissionpolicybindings"],
      names: [pinPolicyName],
      verbs: ["get"],
      why: "See that pins are enforced",
    },
  ],
  "pin-secrets": [
    {
      group: "",
      resources: ["secrets"],
      verbs: ["create", "delete"],
      why: "Keep versions of the Secrets that ask for it",
    },
  ],
} satisfies Record<string, Right[]>;

export function toRule({ group, resources, names, verbs }: Right): PolicyRule {
  return { apiGroups: [group], resources, resourceNames: names, verbs };
}
