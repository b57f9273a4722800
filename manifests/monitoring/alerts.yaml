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
            runbook_url: docs/on-call.md#restampnosuccessfulpass
        - alert: RestampConfigHalted
          expr: max by (namespace, source, keys, workload, failure) (restamp_halts) > 0
          labels:
            severity: critical
          annotations:
            summary: A bad config change is halted
            description: "{{ $labels.source }} in {{ $labels.namespace }}, keys {{ $labels.keys }}: {{ if $labels.workload }}{{ $labels.workload }} failed ({{ $labels.failure }}){{ else }}a person rolled it back{{ end }}. Correct the source. `restamp status -n {{ $labels.namespace }}` says who wrote it and who runs it."
            runbook_url: docs/on-call.md#restampconfighalted
        - alert: RestampWorkloadDown
          expr: max by (namespace, workload) (max_over_time(restamp_down_on_old_config[2m])) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: A workload is down, and still has old config
            description: "{{ $labels.workload }} in {{ $labels.namespace }} has no available pod, and a config change has not reached it. `restamp status -n {{ $labels.namespace }}` says what keeps the change back."
            runbook_url: docs/on-call.md#restampworkloaddown
        - alert: RestampChangeStalled
          expr: max by (namespace, source) (restamp_change_workloads{phase="stalled"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A config change has stalled
            description: The workloads that got {{ $labels.source }} first have neither proven it nor failed, so it goes no further in {{ $labels.namespace }}. `restamp status -n {{ $labels.namespace }}` names them.
            runbook_url: docs/on-call.md#restampchangestalled
        - alert: RestampRolloutFailed
          expr: max by (namespace, job, kind) (sum without (outcome) (restamp_workloads{cause="rollout-failed"})) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Workloads have been failing since Restamp restarted them
            description: "{{ $value }} of kind {{ $labels.kind }}. `restamp status` names them and their sources."
            runbook_url: docs/on-call.md#restamprolloutfailed
        - alert: RestampCheckUnknown
          expr: max by (namespace, job, kind) (sum without (outcome) (restamp_workloads{cause="check-unknown"})) > 0
          labels:
            severity: warning
          annotations:
            summary: A health check has given no verdict, and holds a config change back
            description: "{{ $value }} of kind {{ $labels.kind }}. `restamp status` shows the query and what came back."
            runbook_url: docs/on-call.md#restampcheckunknown
        - alert: RestampFreezeForgotten
          expr: time() - max by (frozen) (restamp_freeze_start_timestamp_seconds > 0) > 8 * 60 * 60
          labels:
            severity: warning
          annotations:
            summary: Restarts have been frozen for more than eight hours
            description: No config change reaches the workloads in {{ $labels.frozen }}. `restamp status` shows the reason.
            runbook_url: docs/on-call.md#restampfreezeforgotten
        - alert: RestampCertificateExpiring
          expr: min by (namespace, workload) (restamp_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 24 * 60 * 60
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: A renewed certificate has not reached its pods, and theirs expires within a week
            description: "`restamp explain {{ $labels.workload }} -n {{ $labels.namespace }}` says what keeps the restart back."
            runbook_url: docs/on-call.md#restampcertificateexpiring
        - alert: RestampRulesInvalid
          expr: min by (namespace, job) (restamp_config_valid) == 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Restamp's central rules have a mistake
            description: It keeps the last good rules, and cannot start again until the file is corrected. Its log names the line.
            runbook_url: docs/on-call.md#restamprulesinvalid
        - alert: RestampWorkloadsStale
          expr: max by (namespace, job, kind) (sum without (cause) (restamp_workloads{outcome="stale", cause!="suspected"})) > 0
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: Workloads have been running old config for an hour
            description: "{{ $value }} of kind {{ $labels.kind }}. `restamp status` names them and says why."
            runbook_url: docs/on-call.md#restampworkloadsstale
