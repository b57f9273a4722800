# Generated from scripts/deploy by `npm run generate`.
# Needed for --flux-kustomization.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Follow a Flux Kustomization to its HelmReleases
      - op: add
        path: /rules/-
        value:
          apiGroups: [helm.toolkit.fluxcd.io]
          resources: [helmreleases]
          verbs: [list]
