# Generated from scripts/deploy by `npm run generate`.
# Rights for a shadow run, which only reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
rules:
  # Read only
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  # Read only
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  # Read only
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  # Read only
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  # Read only
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # Read only
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  # Read only
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Read only
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: restamp
subjects:
  - kind: ServiceAccount
    name: restamp
