# Generated from scripts/deploy by `npm run generate`.
# Looks only at the namespaces with a label. It needs the cluster-wide install.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Find the namespaces that a selector matches
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [namespaces]
          verbs: [list, watch]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_NAMESPACE_SELECTOR
          value: restamp=enabled
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_NAMESPACE_SELECTOR
          value: restamp=enabled
