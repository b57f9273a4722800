# Generated from scripts/deploy by `npm run generate`.
apiVersion: v2
name: restamp
description: Restarts Kubernetes workloads whose ConfigMaps or Secrets changed, by reconciling hashes instead of reacting to events
type: application
version: 0.1.0
appVersion: 0.1.0
keywords:
  - kubernetes
  - configmap
  - secret
  - reloader
  - gitops
