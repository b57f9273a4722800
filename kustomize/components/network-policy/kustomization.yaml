# Allows only metrics in, and DNS and HTTPS out. Set `namespace` in the kustomization that uses it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../manifests/network-policy
