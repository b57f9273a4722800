# Generated from scripts/deploy by `npm run generate`.
# Needed for health checks of the type http. See docs/checks.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Ask a declared port of a pod for its health
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods, pods/proxy]
          verbs: [get]
