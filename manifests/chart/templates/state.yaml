{{- $wanted := .Values.createStateConfigMap }}
{{- if kindIs "invalid" $wanted }}{{ $wanted = .Values.createKeySecret }}{{ end }}
{{- if $wanted }}
# Restamp fills it. It has no `data`, so that no upgrade empties it again.
apiVersion: v1
kind: ConfigMap
{{ include "restamp.metadata" (list . (dict "name" "restamp-state")) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "restamp.metadata" (list . (dict "name" "restamp-history")) }}
{{- end }}
