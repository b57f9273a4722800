{{- $budget := .Values.reloader.podDisruptionBudget | default dict -}}
{{- if and $budget.enabled (ne (toString .Values.mode) "cronjob") }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "restamp.metadata" (list . dict) }}
spec:
  {{- if not (kindIs "invalid" $budget.maxUnavailable) }}
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- else if not (kindIs "invalid" $budget.minAvailable) }}
  minAvailable: {{ $budget.minAvailable }}
  {{- else }}
  maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels: {{- include "restamp.selector" . | nindent 6 }}
{{- end }}
