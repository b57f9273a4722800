# Generated from scripts/deploy by `npm run generate`.
# Has Flux apply the Job after my-app. Copy it beside that application's Kustomization. See docs/gitops.md#flux.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: restamp
  namespace: flux-system
spec:
  dependsOn:
    # It needs `wait: true`, or Ready only means applied.
    - name: my-app
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./restamp/kustomize/overlays/flux
  interval: 10m
  timeout: 60m
  prune: true
  wait: true
