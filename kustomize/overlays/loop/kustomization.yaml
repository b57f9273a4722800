# One pod that passes every minute, and at once when a source changes. See docs/install.md#the-loop.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: restamp-system
resources:
  - ../../base
  - ../../../manifests/loop
