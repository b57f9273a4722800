{{- $policy := .Values.reloader.netpol | default dict -}}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "restamp.metadata" (list . dict) }}
spec:
  podSelector:
    matchLabels: {{- include "restamp.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: http
      {{- with $policy.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports: {{- (.Files.Get "files/network.yaml" | fromYaml).dnsPorts | toYaml | nindent 8 }}
    - ports:
        {{- range $policy.ports }}
        - port: {{ . }}
        {{- end }}
      {{- with $policy.to }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
