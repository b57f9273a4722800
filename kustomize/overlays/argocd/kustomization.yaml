# A PostSync hook, and the CronJob for the changes that run no hook. See docs/gitops.md#argo-cd.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../cronjob
  - ../../../jobs/argocd
