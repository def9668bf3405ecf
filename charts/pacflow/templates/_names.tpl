{{- define "pacflow.name" -}}
{{ ternary .Release.Name (print .Release.Name "-pacflow") (contains "pacflow" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "pacflow.labels" -}}
app.kubernetes.io/name: pacflow
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "pacflow.mlflowUri" -}}
{{- if .Values.mlflow.install -}}
http://{{ include "pacflow.name" . }}-mlflow.{{ .Release.Namespace }}.svc.cluster.local:5000
{{- else -}}
{{ .Values.mlflow.uri }}
{{- end }}
{{- end }}

{{- define "pacflow.runner" -}}
{{ .Values.kubeflow.runnerServiceAccount | default (ternary "default-editor" "pipeline-runner" .Values.kubeflow.multiUser) }}
{{- end }}
