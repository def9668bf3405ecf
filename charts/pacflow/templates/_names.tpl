{{- define "pacflow.name" -}}
{{ ternary .Release.Name (print .Release.Name "-pacflow") (contains "pacflow" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "pacflow.labels" -}}
app.kubernetes.io/name: pacflow
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* In a profile, Istio's sidecar would refuse the steps, which have none, and keep a Job from ending. */}}
{{- define "pacflow.podLabels" -}}
{{ include "pacflow.labels" . }}
sidecar.istio.io/inject: "false"
{{- end }}

{{- define "pacflow.defaultPrefix" -}}
s3://mlpipeline{{ if .Values.kubeflow.multiUser }}/private-artifacts/{{ .Release.Namespace }}{{ end }}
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
