# Generated from scripts/deploy by `npm run generate`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: restamp
      app.kubernetes.io/component: loop
