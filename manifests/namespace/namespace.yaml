# Generated from scripts/deploy by `npm run generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: restamp-system
  labels:
    app.kubernetes.io/name: restamp
    pod-security.kubernetes.io/warn: restricted
