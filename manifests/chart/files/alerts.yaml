# Generated from scripts/deploy by `npm run generate`.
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
      - alert: RestampConfigHalted
        expr: max by (namespace, source, keys, workload, failure) (restamp_halts) > 0
        labels:
          severity: critical
        annotations:
          summary: A config change broke a workload, and is halted
          description: "{{ $labels.workload }} in {{ $labels.namespace }} failed ({{ $labels.failure }}) after a restart for {{ $labels.source }}, keys {{ $labels.keys }}. Correct the source, or run `restamp resume`."
      - alert: RestampRolloutFailed
        expr: max by (namespace, job, kind) (sum without (outcome) (restamp_workloads{cause="rollout-failed"})) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Workloads have been failing since Restamp restarted them
          description: "{{ $value }} of kind {{ $labels.kind }}. `restamp status` names them and their sources."
      - alert: RestampFreezeForgotten
        expr: time() - max by (frozen) (restamp_freeze_start_timestamp_seconds > 0) > 8 * 60 * 60
        labels:
          severity: warning
        annotations:
          summary: Restarts have been frozen for more than eight hours
          description: No config change reaches the workloads in {{ $labels.frozen }}. `restamp status` shows the reason.
      - alert: RestampCertificateExpiring
        expr: min by (namespace, workload) (restamp_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 24 * 60 * 60
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A renewed certificate has not reached its pods, and theirs expires within a week
          description: "`restamp explain {{ $labels.workload }} -n {{ $labels.namespace }}` says what keeps the restart back."
      - alert: RestampRulesInvalid
        expr: min by (namespace, job) (restamp_config_valid) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Restamp's central rules have a mistake
          description: It keeps the last good rules, and cannot start again until the file is corrected. Its log names the line.
      - alert: RestampWorkloadsStale
        expr: max by (namespace, job, kind) (sum without (cause) (restamp_workloads{outcome="stale", cause!="suspected"})) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Workloads have been running old config for an hour
          description: "{{ $value }} of kind {{ $labels.kind }}. `restamp status` names them and says why."
