# Generated from scripts/deploy by `npm run generate`.
# Needs the Prometheus Operator. See docs/operating.md#monitoring.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: restamp
      app.kubernetes.io/component: loop
  podMetricsEndpoints:
    - port: http
      path: /metrics
      honorLabels: true
