# Generated from scripts/deploy by `npm run generate`.
# Treats SecretProviderClasses as sources.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Read the versions that the Secrets Store CSI driver has mounted
      - op: add
        path: /rules/-
        value:
          apiGroups: [secrets-store.csi.x-k8s.io]
          resources: [secretproviderclasses, secretproviderclasspodstatuses]
          verbs: [get, list, watch]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --enable-csi-integration
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --enable-csi-integration
