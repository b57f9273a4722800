# Unbound roles for people who freeze and approve. See docs/on-call.md#rights.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../manifests/rbac/operator
