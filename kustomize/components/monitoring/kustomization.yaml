# A PodMonitor and alert rules for the Prometheus Operator. Set `namespace` in the kustomization that uses it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../manifests/monitoring
