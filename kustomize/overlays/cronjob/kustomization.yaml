# A pass every minute, and no pod in between. See docs/cronjob.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../../jobs/cronjob
