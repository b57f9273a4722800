{{/* Takes (list values known prefix), and gives a line for each key that the chart does not read. */}}
{{- define "restamp.unknownKeys" -}}
{{- $known := index . 1 -}}
{{- $prefix := index . 2 -}}
{{- range $key, $value := first . -}}
{{- if not (hasKey $known $key) }}
WARNING: this chart ignores the value {{ print $prefix $key | quote }}.
{{- else if and (kindIs "map" $value) (kindIs "map" (get $known $key)) -}}
{{- include "restamp.unknownKeys" (list $value (get $known $key) (print $prefix $key ".")) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "restamp.warnings" -}}
{{- $reloader := .Values.reloader -}}
{{/* Globals belong to every chart of an umbrella. */}}
{{- include "restamp.unknownKeys" (list (omit .Values "global") (.Files.Get "files/known-values.yaml" | fromYaml) "") -}}

{{- if eq (include "restamp.image" . | splitList ":" | first) "restamp" }}
WARNING: no image is published. Unless the nodes already have this one, set image.repository.
{{- else if hasSuffix "stakater/reloader" (toString .Values.image.repository) }}
WARNING: image.repository names Reloader's image, which cannot run these arguments.
{{- end -}}

{{- if and .Values.pin (not (include "restamp.pinPolicyVersion" .)) }}
WARNING: this cluster serves no MutatingAdmissionPolicy. Versions are kept, but no pod is pinned and nothing is rolled back.
{{- end -}}

{{- $limit := toString (dig "limits" "memory" "" ($reloader.deployment.resources | default dict)) -}}
{{- if and (regexMatch "^[0-9]+Mi?$" $limit) (lt (regexFind "[0-9]+" $limit | atoi) 256) }}
WARNING: a memory limit of {{ $limit }} is tight for Restamp. Allow 256Mi or more.
{{- end -}}

{{- if and (not $reloader.watchGlobally) (or $reloader.ignoreNamespaces $reloader.namespaceSelector) }}
WARNING: reloader.ignoreNamespaces and reloader.namespaceSelector do nothing without reloader.watchGlobally.
{{- end -}}

{{- if and (eq (toString .Values.mode) "cronjob") (or $reloader.service ($reloader.podMonitor | default dict).enabled ($reloader.serviceMonitor | default dict).enabled) }}
WARNING: a CronJob has nothing to scrape, so there is no Service or monitor. Set options.pushgateway.
{{- end -}}
{{- end -}}
