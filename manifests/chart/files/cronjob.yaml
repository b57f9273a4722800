# Generated from scripts/deploy by `npm run generate`.
args:
  - reconcile
  - --wait
  - --timeout=10m
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 120
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
job:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
