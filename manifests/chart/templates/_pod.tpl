{{- define "restamp.image" -}}
{{- $image := .Values.image -}}
{{- $tag := include "restamp.text" ($image.tag | default .Chart.AppVersion) -}}
{{- if (.Values.git | default dict).repo }}{{ $tag = print (trimSuffix "-git" $tag) "-git" }}{{ end -}}
{{- list (.Values.global | default dict).imageRegistry $image.repository | compact | join "/" -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $tag }}{{ end -}}
{{- end -}}

{{/* The variables that the chart keeps in its Secret. */}}
{{- define "restamp.secretEnv" -}}
{{- $all := dict "RESTAMP_WEBHOOK_URL" .Values.reloader.webhookUrl -}}
{{- range $name, $value := merge $all ((.Values.reloader.deployment.env | default dict).secret | default dict) }}
{{- if or $value (kindIs "bool" $value) }}
{{ $name | toJson }}: {{ include "restamp.text" $value | b64enc | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The variables that the values ask for, by name. */}}
{{- define "restamp.env" -}}
{{- $env := .Values.reloader.deployment.env | default dict -}}
{{- $byName := dict -}}
{{- if .Values.reloader.enableMetricsByNamespace -}}
{{- $_ := set $byName "METRICS_COUNT_BY_NAMESPACE" (dict "value" "enabled") -}}
{{- end -}}
{{- range $name, $value := $env.open -}}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $byName $name (dict "value" (include "restamp.text" $value)) }}{{ end -}}
{{- end -}}
{{- range $name, $path := $env.field -}}
{{- $_ := set $byName $name (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" $path))) -}}
{{- end -}}
{{- range $name, $_ := include "restamp.secretEnv" . | fromYaml -}}
{{- $reference := dict "name" (print (include "restamp.fullname" $) "-env") "key" $name -}}
{{- $_ := set $byName $name (dict "valueFrom" (dict "secretKeyRef" $reference)) -}}
{{- end -}}
{{- range $secret, $keys := $env.existing -}}
{{- range $name, $key := $keys -}}
{{- $_ := set $byName $name (dict "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" $key))) -}}
{{- end -}}
{{- end -}}
{{- toYaml $byName -}}
{{- end -}}

{{/* The pod of files/pod.yaml, with the values laid over it. */}}
{{- define "restamp.podTemplate" -}}
{{- $settings := .Values.reloader.deployment -}}
{{- $shared := .Files.Get "files/pod.yaml" | fromYaml -}}
{{- $pod := $shared.pod -}}
{{- $container := $shared.container -}}

{{- $command := list "run" -}}
{{- if eq (toString .Values.mode) "cronjob" -}}
{{- $command = (.Files.Get "files/cronjob.yaml" | fromYaml).args -}}
{{- $_ := set $pod "restartPolicy" "Never" -}}
{{- else -}}
{{- $_ := merge $container $shared.serving -}}
{{- range list "livenessProbe" "readinessProbe" -}}
{{- $_ := mergeOverwrite (get $container .) (get $settings . | default dict) -}}
{{- end -}}
{{- end -}}
{{- $_ := set $container "args" (concat $command ((include "restamp.flags" . | fromYaml).args | default list)) -}}

{{- $_ := set $container "image" (include "restamp.image" .) -}}
{{- with .Values.image.pullPolicy }}{{ $_ := set $container "imagePullPolicy" . }}{{ end -}}
{{- with $settings.resources }}{{ $_ := set $container "resources" . }}{{ end -}}
{{- $_ := mergeOverwrite $container.securityContext ($settings.containerSecurityContext | default dict) -}}
{{- $_ := mergeOverwrite $pod.securityContext ($settings.securityContext | default dict) -}}

{{- $env := include "restamp.env" . | fromYaml -}}
{{- range $container.env }}{{ $_ := unset $env .name }}{{ end -}}
{{- range $name, $source := $env -}}
{{- $_ := set $container "env" (append $container.env (set $source "name" $name)) -}}
{{- end -}}

{{/* A volume of the user's on /tmp, or called tmp, takes the place of ours. */}}
{{- $mounts := $settings.volumeMounts | default list -}}
{{- $volumes := $settings.volumes | default list -}}
{{- range $mounts -}}
{{- if eq (clean .mountPath) "/tmp" }}{{ $_ := set $container "volumeMounts" list }}{{ $_ := set $pod "volumes" list }}{{ end -}}
{{- end -}}
{{- range $volumes }}{{ if eq .name "tmp" }}{{ $_ := set $pod "volumes" list }}{{ end }}{{ end -}}
{{- if (.Values.git | default dict).repo -}}
{{- $mounts = append $mounts (dict "name" "git" "mountPath" $shared.gitCredentialsPath "readOnly" true) -}}
{{- $volumes = append $volumes (dict "name" "git" "secret" (dict "secretName" .Values.git.secretName)) -}}
{{- end -}}
{{- if .Values.rules -}}
{{- $mounts = append $mounts (dict "name" "rules" "mountPath" $shared.rulesPath "readOnly" true) -}}
{{- $volumes = append $volumes (dict "name" "rules" "configMap" (dict "name" (print (include "restamp.fullname" .) "-rules"))) -}}
{{- end -}}
{{- $_ := set $container "volumeMounts" (concat $container.volumeMounts $mounts) -}}
{{- $_ := set $pod "volumes" (concat $pod.volumes $volumes) -}}

{{- $pullSecrets := list -}}
{{- range concat ((.Values.global | default dict).imagePullSecrets | default list) ($settings.imagePullSecrets | default list) -}}
{{- $pullSecrets = append $pullSecrets (kindIs "string" . | ternary (dict "name" .) .) -}}
{{- end -}}
{{- with $pullSecrets }}{{ $_ := set $pod "imagePullSecrets" (uniq .) }}{{ end -}}

{{- range $key, $value := pick $settings "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "priorityClassName" "runtimeClassName" "schedulerName" "dnsConfig" "hostUsers" "automountServiceAccountToken" -}}
{{- if or $value (kindIs "bool" $value) }}{{ $_ := set $pod $key $value }}{{ end -}}
{{- end -}}
{{- $_ := set $pod "serviceAccountName" (include "restamp.serviceAccountName" .) -}}
{{- $_ := set $pod "containers" (list $container) -}}

{{- $annotations := include "restamp.strings" (list . ($settings.pod | default dict).annotations) | fromYaml -}}
{{/* The usual checksum of the Secret would let anyone who can read pods test guesses at it. */}}
{{- if include "restamp.secretEnv" . }}{{ $_ := set $annotations "helm.sh/revision" (toString .Release.Revision) }}{{ end -}}
metadata:
  labels: {{- include "restamp.labels" (list . $settings.labels) | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- toYaml $pod | nindent 2 }}
{{- end -}}
