# Generated from scripts/deploy by `npm run generate`.
# Needs the Prometheus Operator. See docs/operating.md#monitoring.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: restamp
  labels:
    app.kubernetes.io/name: restamp
spec:
  groups:
    - name: restamp
      rules:
        - alert: RestampNoSuccessfulPass
          expr: time() - max by (namespace, job) (restamp_last_success_timestamp_seconds) > 15 * 60 or absent(restamp_last_success_timestamp_seconds)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Restamp has had no successful pass lately
            description: Config changes may not be reaching workloads. Read Restamp's log, and check that it is scraped.
        - alert: RestampWorkloadsStale
          expr: max by (namespace, job, kind) (sum without (cause) (restamp_workloads{outcome="stale", cause!="suspected"})) > 0
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: Workloads have been running old config for an hour
            description: "{{ $value }} of kind {{ $labels.kind }}. `restamp status` names them and says why."
