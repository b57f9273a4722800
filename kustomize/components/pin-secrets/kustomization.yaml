# Generated from scripts/deploy by `npm run generate`.
# Beside pin: also keeps versions of the Secrets that ask for it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Keep versions of the Secrets that ask for it
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [secrets]
          verbs: [create, delete]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --pin-secrets
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --pin-secrets
