{{- /* Takes (list $ kind settings), where the kind is PodMonitor or ServiceMonitor. */ -}}
{{- define "restamp.monitor" -}}
{{- $root := first . -}}
{{- $kind := index . 1 -}}
{{- $settings := last . -}}
{{- $endpoint := dict "port" "http" "path" "/metrics" -}}
{{- range $key, $value := set (pick $settings "interval" "scheme" "tlsConfig" "honorLabels" "relabelings" "metricRelabelings") "scrapeTimeout" $settings.timeout -}}
{{- if $value }}{{ $_ := set $endpoint $key $value }}{{ end -}}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: {{ $kind }}
{{ include "restamp.metadata" (list $root (pick $settings "namespace" "labels" "annotations")) }}
spec:
  namespaceSelector:
    matchNames: [{{ include "restamp.namespace" $root | quote }}]
  selector:
    matchLabels: {{- include "restamp.selector" $root | nindent 6 }}
  {{ eq $kind "PodMonitor" | ternary "podMetricsEndpoints" "endpoints" }}: {{- tpl (toYaml (list $endpoint)) $root | nindent 4 }}
  {{- range $key, $labels := pick $settings "podTargetLabels" "targetLabels" }}
  {{- with $labels }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end -}}

{{- if ne (toString .Values.mode) "cronjob" }}
{{- $service := .Values.reloader.service | default dict }}
{{- $podMonitor := .Values.reloader.podMonitor | default dict }}
{{- $serviceMonitor := .Values.reloader.serviceMonitor | default dict }}
{{- if or $service $serviceMonitor.enabled }}
apiVersion: v1
kind: Service
{{ include "restamp.metadata" (list . (pick $service "labels" "annotations")) }}
spec:
  selector: {{- include "restamp.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ $service.port | default 9090 }}
      targetPort: http
  {{- with pick $service "ipFamilyPolicy" "ipFamilies" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- if $podMonitor.enabled }}{{ include "restamp.monitor" (list . "PodMonitor" $podMonitor) }}{{ end }}
{{- if $serviceMonitor.enabled }}{{ include "restamp.monitor" (list . "ServiceMonitor" $serviceMonitor) }}{{ end }}
{{- end }}

{{- if (.Values.prometheusRule | default dict).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "restamp.metadata" (list . (pick .Values.prometheusRule "namespace" "labels" "annotations")) }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- with $base := .Values.prometheusRule.runbookUrl }}
{{- range $alerts.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $base (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
