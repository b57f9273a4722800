{{- if .Values.createKeySecret }}
# Restamp fills it. It has no `data`, so that no upgrade empties it again.
apiVersion: v1
kind: Secret
{{ include "restamp.metadata" (list . (dict "name" "restamp-key")) }}
type: Opaque
{{- end }}
{{- with include "restamp.secretEnv" . | fromYaml }}
---
apiVersion: v1
kind: Secret
{{ include "restamp.metadata" (list $ (dict "name" (print (include "restamp.fullname" $) "-env"))) }}
type: Opaque
data: {{- toYaml . | nindent 2 }}
{{- end }}
