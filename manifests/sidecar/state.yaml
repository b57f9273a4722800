# Generated from scripts/deploy by `npm run generate`.
# Restamp fills it. Leave `data` out, so that no sync empties it again.
apiVersion: v1
kind: ConfigMap
metadata:
  name: restamp-state
  labels:
    app.kubernetes.io/name: restamp
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: Merge
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: restamp-history
  labels:
    app.kubernetes.io/name: restamp
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: Merge
