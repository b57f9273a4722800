# Generated from scripts/deploy by `npm run generate`.
# Lets workloads choose `restamp.io/strategy: evict`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Restart with the strategy evict
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods/eviction]
          verbs: [create]
