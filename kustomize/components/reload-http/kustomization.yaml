# Generated from scripts/deploy by `npm run generate`.
# Allows `restamp.io/strategy: http`. Read docs/security.md first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: ClusterRole|Role
      name: restamp
    patch: |
      # Prompt the kubelet, and note each reload on its pod
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods]
          verbs: [patch]
      # Check a pod's files, and send a signal
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods/exec]
          verbs: [get, create]
      # POST to a declared port of a pod
      - op: add
        path: /rules/-
        value:
          apiGroups: [""]
          resources: [pods/proxy]
          verbs: [create]
  - target:
      kind: Deployment|Job
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --allow-reload=http
  - target:
      kind: CronJob
      labelSelector: app.kubernetes.io/name=restamp
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --allow-reload=http
