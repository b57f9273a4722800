# A trial that may write to no workload. See docs/migrating.md#1-try-it-beside-reloader.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: restamp-system
resources:
  - ../../../manifests/namespace
  - ../../../manifests/rbac/account
  - ../../../manifests/rbac/shadow
  - ../../../manifests/loop
patches:
  - target: { kind: Deployment, name: restamp }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --shadow }
