# Generated from scripts/deploy by `npm run generate`.
# Rights in one namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
rules:
  # Hash ConfigMaps and notice changes
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  # Hash Secrets and notice changes
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  # Write the stamp and the restart token
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  # Write the stamp on a CronJob
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch, patch]
  # Start one Job from a CronJob, then give it its TTL
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, create, patch]
  # Stamp a Job, and recreate it to run it again
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch, create, delete]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: restamp
subjects:
  - kind: ServiceAccount
    name: restamp
