{{- $settings := .Values.reloader.deployment -}}
{{- /* `helm template` and Argo CD show no notes, so the warnings are here too. */ -}}
{{- range include "restamp.warnings" . | splitList "\n" | compact }}
# {{ . }}
{{- end }}
{{- if eq (toString .Values.mode) "cronjob" }}
{{- $shared := .Files.Get "files/cronjob.yaml" | fromYaml }}
{{- $spec := mergeOverwrite $shared.spec (dict "jobTemplate" (dict "spec" $shared.job)) }}
{{- $_ := set $spec.jobTemplate "metadata" (dict "labels" (include "restamp.labels" (list . $settings.labels) | fromYaml)) }}
{{- $_ := set $spec.jobTemplate.spec "template" (include "restamp.podTemplate" . | fromYaml) }}
apiVersion: batch/v1
kind: CronJob
{{ include "restamp.metadata" (list . (pick $settings "labels" "annotations")) }}
spec: {{- mergeOverwrite $spec (.Values.cronjob | default dict) | toYaml | nindent 2 }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
{{ include "restamp.metadata" (list . (pick $settings "labels" "annotations")) }}
spec:
  replicas: {{ toJson $settings.replicas }}
  revisionHistoryLimit: {{ toJson $settings.revisionHistoryLimit }}
  selector:
    matchLabels: {{- include "restamp.selector" . | nindent 6 }}
  template: {{- include "restamp.podTemplate" . | nindent 4 }}
{{- end }}
