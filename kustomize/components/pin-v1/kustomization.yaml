# Generated from scripts/deploy by `npm run generate`.
# Pins pods to versions of their config, for Kubernetes 1.36 and later. See docs/pins.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [pin-table.yaml, pin-policy.yaml, version-guard.yaml]
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Keep versions; a policy confines this to them
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [configmaps]
          verbs: [create, delete]
      # Keep each namespace's pins
      - op: add
        path: /rules/-
        value:
          apiGroups: [restamp.io]
          resources: [pintables]
          verbs: [get, list, create, update]
      # Replace a pod that is down on a halted version
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods/eviction]
          verbs: [create]
      # See that pins are enforced
      - op: add
        path: /rules/-
        value:
          apiGroups: [admissionregistration.k8s.io]
          resources: [mutatingadmissionpolicybindings]
          resourceNames: [restamp-pins]
          verbs: [get]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --pin
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --pin
