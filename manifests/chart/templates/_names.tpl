{{- define "restamp.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* At most 52 characters, which is all that a CronJob's name may have. */}}
{{- define "restamp.fullname" -}}
{{- $name := include "restamp.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "restamp.namespace" -}}
{{- .Values.namespace | default .Release.Namespace -}}
{{- end -}}

{{- define "restamp.serviceAccountName" -}}
{{- $account := .Values.reloader.serviceAccount -}}
{{- if $account.create -}}
{{- $account.name | default (include "restamp.fullname" .) -}}
{{- else -}}
{{- $account.name | required "reloader.serviceAccount.name is needed when reloader.serviceAccount.create is false" -}}
{{- end -}}
{{- end -}}

{{/* Takes (list $ map). Expands the templates in a map of labels or annotations, and makes every value a string. */}}
{{- define "restamp.strings" -}}
{{- $root := first . -}}
{{- $strings := dict -}}
{{- range $key, $value := last . -}}
{{- if not (kindIs "invalid" $value) -}}
{{- $_ := set $strings (tpl $key $root) (tpl (include "restamp.text" $value) $root) -}}
{{- end -}}
{{- end -}}
{{- toYaml $strings -}}
{{- end -}}

{{/* Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- define "restamp.text" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end -}}

{{- define "restamp.selector" -}}
{{- $own := dict "app.kubernetes.io/name" (include "restamp.name" .) "app.kubernetes.io/instance" .Release.Name -}}
{{- include "restamp.strings" (list . .Values.reloader.matchLabels) | fromYaml | merge $own | toYaml -}}
{{- end -}}

{{/* Takes (list $ labels). The selector's labels win, or the Deployment would not match its own pods. */}}
{{- define "restamp.labels" -}}
{{- $root := first . -}}
{{- $standard := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- merge (include "restamp.selector" $root | fromYaml) (include "restamp.strings" . | fromYaml) $standard | toYaml -}}
{{- end -}}

{{/* Takes (list $ settings), where the settings may have a name, a namespace, labels and annotations. */}}
{{- define "restamp.metadata" -}}
{{- $root := first . -}}
{{- $settings := last . | default dict -}}
metadata:
  name: {{ $settings.name | default (include "restamp.fullname" $root) | quote }}
  {{- if not $settings.clusterWide }}
  namespace: {{ tpl ($settings.namespace | default (include "restamp.namespace" $root)) $root | quote }}
  {{- end }}
  labels: {{- include "restamp.labels" (list $root $settings.labels) | nindent 4 }}
  {{- with $settings.annotations }}
  annotations: {{- include "restamp.strings" (list $root .) | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* The API version in which the cluster serves MutatingAdmissionPolicy, if it does. */}}
{{- define "restamp.pinPolicyVersion" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end -}}
{{- end -}}
