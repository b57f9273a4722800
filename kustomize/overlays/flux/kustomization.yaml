# A Job for Flux to run after a sync, and the CronJob for the changes that come between syncs. See docs/gitops.md#flux.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../cronjob
  - ../../../jobs/flux
components:
  - ../../components/flux
