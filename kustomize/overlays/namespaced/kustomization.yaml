# The loop for one namespace, with nothing cluster-wide. It names no namespace: give it one with `kubectl apply -n`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../manifests/rbac/account
  - ../../../manifests/rbac/namespaced
  - ../../../manifests/loop
components:
  - ../../components/own-namespace
