# Generated from scripts/deploy by `npm run generate`.
# Looks after Argo Rollouts too.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Stamp and restart Argo Rollouts
      - op: add
        path: /rules/-
        value:
          apiGroups: [argoproj.io]
          resources: [rollouts]
          verbs: [get, list, watch, patch]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --is-Argo-Rollouts=true
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --is-Argo-Rollouts=true
