{{- with .Values.rules }}
apiVersion: v1
kind: ConfigMap
{{ include "restamp.metadata" (list $ (dict "name" (print (include "restamp.fullname" $) "-rules"))) }}
data:
  rules.yaml: {{ toYaml . | quote }}
{{- end }}
