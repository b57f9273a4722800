# Generated from scripts/deploy by `npm run generate`.
# Looks only at the pod's namespace, as Roles alone require.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_NAMESPACES
          value: $(POD_NAMESPACE)
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: RESTAMP_NAMESPACES
          value: $(POD_NAMESPACE)
