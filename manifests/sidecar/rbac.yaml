# Generated from scripts/deploy by `npm run generate`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: my-app
  labels:
    app.kubernetes.io/name: restamp
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: my-app-restamp
  labels:
    app.kubernetes.io/name: restamp
rules:
  # Its own workload
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [my-app]
    verbs: [get, patch]
  # That workload's sources
  - apiGroups: [""]
    resources: [configmaps, secrets]
    resourceNames: [my-app]
    verbs: [get]
  # Check that a new pod could start
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-root-ca.crt]
    verbs: [get]
  # See whether pods already have the new config, or crash
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Find the newest revision, and recognise a rollback
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
  # Report on the workload itself
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Take turns with other passes, and choose a leader
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [restamp, restamp-leader]
    verbs: [get, update]
  # Create those Leases; RBAC cannot limit a create to one name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Fill and read its own key, which is never a source
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [restamp-key]
    verbs: [get, patch]
  # Keep halts, freezes, approvals and the history; neither is ever a source
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [restamp-state, restamp-history]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: my-app-restamp
  labels:
    app.kubernetes.io/name: restamp
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: my-app-restamp
subjects:
  - kind: ServiceAccount
    name: my-app
