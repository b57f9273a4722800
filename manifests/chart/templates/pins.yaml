{{- if and .Values.pinSecrets (not .Values.pin) }}{{ fail "pinSecrets needs pin: true" }}{{ end -}}
{{- if .Values.pin }}
{{- $shared := .Files.Get "files/pins.yaml" | fromYaml }}
{{- $objects := list }}

{{- if .Values.createPinPolicy }}
{{- $objects = list $shared.definition }}
{{- with include "restamp.pinPolicyVersion" . }}
{{- $version := . }}
{{- range $shared.policy }}{{ $objects = append $objects (set . "apiVersion" $version) }}{{ end }}
{{- end }}
{{- end }}

{{- /* Each release confines its own account. */}}
{{- $namespace := include "restamp.namespace" . }}
{{- $name := printf "%s-%s-versions" $namespace (include "restamp.fullname" .) }}
{{- $user := printf "system:serviceaccount:%s:%s" $namespace (include "restamp.serviceAccountName" .) }}
{{- $_ := set (first (first $shared.guard).spec.matchConditions) "expression" (printf "request.userInfo.username == %q" $user) }}
{{- $_ := set (last $shared.guard).spec "policyName" $name }}
{{- range $shared.guard }}{{ $objects = append $objects (set . "metadata" (dict "name" $name)) }}{{ end }}

{{- range $objects }}
---
{{ include "restamp.metadata" (list $ (dict "name" .metadata.name "clusterWide" true)) }}
{{ omit . "metadata" | toYaml }}
{{- end }}
{{- end }}
