# The namespace, the account and its cluster-wide rights. It runs nothing: an overlay adds that.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: restamp-system
resources:
  - ../../manifests/namespace
  - ../../manifests/rbac/account
  - ../../manifests/rbac/cluster
