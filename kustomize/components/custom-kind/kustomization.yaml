# Generated from scripts/deploy by `npm run generate`.
# An example: copy it, and name your own kind in the rule and the flag.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Stamp and restart a kind that you declare
      - op: add
        path: /rules/-
        value:
          apiGroups: [example.com]
          resources: [widgets]
          verbs: [get, list, watch, patch]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --custom-kind=example.com/v1/Widget:spec.template
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --custom-kind=example.com/v1/Widget:spec.template
