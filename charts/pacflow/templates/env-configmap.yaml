# For the chart's own pods. The steps have these compiled in.
{{- $env := dict }}
{{- if .Values.cluster.ca_bundle }}
{{- range list "SSL_CERT_FILE" "REQUESTS_CA_BUNDLE" "AWS_CA_BUNDLE" }}{{ $_ := set $env . "/etc/pacflow-ca/ca.crt" }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pacflow.name" . }}-env
  labels: {{- include "pacflow.labels" . | nindent 4 }}
data: {{ mergeOverwrite $env (.Values.cluster.env | default dict) | toJson }}
