# A pass every minute, and no pod in between. See docs/install.md#the-cronjob.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../../jobs/cronjob
