# Generated from scripts/deploy by `npm run generate`.
# The account, and what it needs in its own namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: restamp-state
  labels:
    app.kubernetes.io/name: restamp
rules:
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
  name: restamp-state
  labels:
    app.kubernetes.io/name: restamp
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: restamp-state
subjects:
  - kind: ServiceAccount
    name: restamp
