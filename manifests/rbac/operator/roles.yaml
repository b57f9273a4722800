# Generated from scripts/deploy by `npm run generate`.
# For people who freeze and approve. Bind both: see docs/on-call.md#rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: restamp-operator
  labels:
    app.kubernetes.io/name: restamp
rules:
  # Find the install
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [restamp-state]
    verbs: [list]
  # Check the namespaces of a freeze
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # Read the change that waits in a stamp
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  # The same for CronJobs and Jobs
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  # List versions, and roll back
  - apiGroups: [restamp.io]
    resources: [pintables]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: restamp-operator
  labels:
    app.kubernetes.io/name: restamp
rules:
  # Freeze, approve, and read the history
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [restamp-state, restamp-history]
    verbs: [get, update]
  # See when the last pass was made
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [restamp]
    verbs: [get]
