{{- /* Takes (list $ kind settings rules), and gives a role and its binding. */ -}}
{{- define "restamp.grant" -}}
{{- $root := first . -}}
{{- $kind := index . 1 -}}
{{- $settings := merge (index . 2) (pick $root.Values.reloader.rbac "labels") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "restamp.metadata" (list $root $settings) }}
rules: {{- last . | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "restamp.metadata" (list $root $settings) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $settings.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "restamp.serviceAccountName" $root | quote }}
    namespace: {{ include "restamp.namespace" $root | quote }}
{{- end -}}

{{- $reloader := .Values.reloader -}}
{{- if $reloader.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "restamp.metadata" (list . (pick $reloader.serviceAccount "name" "labels" "annotations")) }}
{{- end }}

{{- if $reloader.rbac.enabled }}
{{- $shared := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $rules := list }}
{{- $asksPods := false }}
{{- range (.Values.rules | default dict).checks }}{{ if .http }}{{ $asksPods = true }}{{ end }}{{ end }}
{{- range $group, $wanted := dict
  "configmaps" (not $reloader.ignoreConfigMaps)
  "secrets" (not $reloader.ignoreSecrets)
  "workloads" true
  "cronjobs" (not $reloader.ignoreCronJobs)
  "jobs" (not $reloader.ignoreJobs)
  "pods" true
  "events" true
  "argo-rollouts" $reloader.isArgoRollouts
  "openshift" (or $reloader.isOpenshift (.Capabilities.APIVersions.Has "apps.openshift.io/v1"))
  "csi" $reloader.enableCSIIntegration
  "eviction" (or .Values.eviction (eq (toString $reloader.reloadStrategy) "evict"))
  "reload-signal" (has "signal" (.Values.allowReload | default list))
  "reload-http" (has "http" (.Values.allowReload | default list))
  "checks-http" $asksPods
  "flux" .Values.flux
  "pin" .Values.pin
  "pin-secrets" .Values.pinSecrets
  "namespace-selector" (and $reloader.watchGlobally $reloader.namespaceSelector)
}}
{{- if $wanted }}{{ $rules = concat $rules (get $shared $group) }}{{ end }}
{{- end }}
{{- range .Values.customKinds }}
{{- $rules = append $rules (merge (dict "apiGroups" (list .group) "resources" (list .plural)) (first (get $shared "custom-kind"))) }}
{{- end }}

{{- $name := include "restamp.fullname" . }}
{{- include "restamp.grant" (list . "Role" (dict "name" (print $name "-state")) $shared.state) }}
{{- if .Values.operatorRoles }}
{{- range $kind, $group := dict "ClusterRole" "operator" "Role" "operator-state" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "restamp.metadata" (list $ (dict "name" (print $name "-operator") "clusterWide" (eq $kind "ClusterRole"))) }}
rules: {{- get $shared $group | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- if $reloader.watchGlobally }}
{{- include "restamp.grant" (list . "ClusterRole" (dict "name" $name "clusterWide" true) $rules) }}
{{- else }}
{{- range include "restamp.namespaces" . | splitList "," }}
{{- include "restamp.grant" (list $ "Role" (dict "name" $name "namespace" .) $rules) }}
{{- end }}
{{- end }}
{{- end }}
