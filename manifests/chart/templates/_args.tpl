{{/* Takes a list or a string with commas, and gives the names with commas between. */}}
{{- define "restamp.commas" -}}
{{- . | default list | join "," | nospace | splitList "," | compact | uniq | join "," -}}
{{- end -}}

{{/* The namespaces of an install that has only Roles. */}}
{{- define "restamp.namespaces" -}}
{{- $others := include "restamp.commas" .Values.reloader.namespaces -}}
{{- include "restamp.commas" (list (include "restamp.namespace" .) $others) -}}
{{- end -}}

{{/* The flags that the values ask for, as a list under "args". */}}
{{- define "restamp.flags" -}}
{{- $reloader := .Values.reloader -}}
{{- $flags := dict
  "auto-reload-all" $reloader.autoReloadAll
  "is-Argo-Rollouts" $reloader.isArgoRollouts
  "enable-csi-integration" $reloader.enableCSIIntegration
  "resource-label-selector" $reloader.resourceLabelSelector
  "allow-reload" (include "restamp.commas" .Values.allowReload)
  "pin" .Values.pin
  "pin-secrets" .Values.pinSecrets
  "rerun-jobs" .Values.rerunJobs
  "log-level" $reloader.logLevel
  "log-format" $reloader.logFormat
-}}

{{- if ne ($reloader.reloadStrategy | default "default") "default" -}}
{{- $_ := set $flags "reload-strategy" $reloader.reloadStrategy -}}
{{- end -}}
{{- range $flag, $value := dict "reload-on-create" $reloader.reloadOnCreate "reload-on-delete" $reloader.reloadOnDelete -}}
{{- if kindIs "bool" $value }}{{ $_ := set $flags $flag (toString $value) }}{{ end -}}
{{- end -}}

{{- if and $reloader.ignoreSecrets $reloader.ignoreConfigMaps -}}
{{- fail "reloader.ignoreSecrets and reloader.ignoreConfigMaps together leave nothing to watch" -}}
{{- end -}}
{{- if $reloader.ignoreSecrets }}{{ $_ := set $flags "resources-to-ignore" "secrets" }}{{ end -}}
{{- if $reloader.ignoreConfigMaps }}{{ $_ := set $flags "resources-to-ignore" "configmaps" }}{{ end -}}
{{- $ignored := list (and $reloader.ignoreJobs "jobs") (and $reloader.ignoreCronJobs "cronjobs") | compact -}}
{{- $_ := set $flags "ignored-workload-types" (join "," $ignored) -}}

{{- if not $reloader.watchGlobally -}}
{{- $_ := set $flags "namespaces" (include "restamp.namespaces" .) -}}
{{- else if $reloader.namespaces -}}
{{- fail "reloader.namespaces needs reloader.watchGlobally: false" -}}
{{- else -}}
{{- $_ := set $flags "namespaces-to-ignore" (include "restamp.commas" $reloader.ignoreNamespaces) -}}
{{- $_ := set $flags "namespace-selector" $reloader.namespaceSelector -}}
{{- end -}}

{{- range $key, $flag := dict
  "auto" "auto-annotation"
  "configmap" "configmap-annotation"
  "secret" "secret-annotation"
  "configmap_auto" "configmap-auto-annotation"
  "secret_auto" "secret-auto-annotation"
  "search" "auto-search-annotation"
  "match" "search-match-annotation"
  "ignore" "ignore-annotation"
  "pausePeriod" "pause-deployment-annotation"
  "pauseTime" "pause-deployment-time-annotation"
-}}
{{- $_ := set $flags $flag (get ($reloader.custom_annotations | default dict) $key) -}}
{{- end -}}

{{- if .Values.rules -}}
{{- $_ := set $flags "config" (print (.Files.Get "files/pod.yaml" | fromYaml).rulesPath "/rules.yaml") -}}
{{- end -}}

{{- with .Values.git -}}
{{- if .repo -}}
{{- $folder := ($.Files.Get "files/pod.yaml" | fromYaml).gitCredentialsPath -}}
{{- $_ := merge $flags (dict "git-repo" .repo "git-branch" .branch "git-path" .path) -}}
{{- if hasPrefix "http" .repo -}}
{{- $_ := merge $flags (dict "git-token-file" (print $folder "/token") "git-username" .username) -}}
{{- else -}}
{{- $_ := merge $flags (dict "git-ssh-key-file" (print $folder "/identity") "git-known-hosts-file" (print $folder "/known_hosts")) -}}
{{- end -}}
{{- end -}}
{{- end -}}

args:
{{- range $flag, $value := $flags }}
{{- if $value }}
  - {{ printf "--%s=%v" $flag $value | toJson }}
{{- end }}
{{- end }}
{{- range .Values.customKinds }}
{{- if not (and .group .version .kind .plural .templatePath) }}
{{- fail "each of customKinds needs a group, version, kind, plural and templatePath" }}
{{- end }}
  - {{ printf "--custom-kind=%s/%s/%s:%s" .group .version .kind .templatePath | toJson }}
{{- end }}
{{- range $flag, $values := .Values.options }}
{{- range kindIs "slice" $values | ternary $values (list $values) }}
{{- if not (kindIs "invalid" .) }}
  - {{ printf "--%s=%s" $flag (include "restamp.text" .) | toJson }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
