# Generated from scripts/deploy by `npm run generate`.
configmaps:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
secrets:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
workloads:
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, patch]
cronjobs:
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, create, patch]
jobs:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, patch, create, delete]
pods:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list]
events:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
argo-rollouts:
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, patch]
openshift:
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, patch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs/instantiate]
    verbs: [create]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [list]
csi:
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasses, secretproviderclasspodstatuses]
    verbs: [get, list, watch]
eviction:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
flux:
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list]
namespace-selector:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
custom-kind:
  - apiGroups: [example.com]
    resources: [widgets]
    verbs: [get, list, patch]
state:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [restamp]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [restamp-key]
    verbs: [get, patch]
