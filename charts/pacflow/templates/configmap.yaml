# The steps read this too, key by key.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pacflow.name" . }}
  labels: {{- include "pacflow.labels" . | nindent 4 }}
data:
  PACFLOW_STORE: {{ .Values.store | default (print (include "pacflow.defaultPrefix" .) "/pacflow") | quote }}
  MLFLOW_TRACKING_URI: {{ include "pacflow.mlflowUri" . | quote }}
  MLFLOW_DISABLE_TELEMETRY: "true"
  AWS_DEFAULT_REGION: {{ quote .Values.s3.region }}
  {{- with .Values.s3.endpoint }}
  AWS_ENDPOINT_URL: {{ quote . }}
  {{- end }}
  KF_PIPELINES_ENDPOINT: {{ quote .Values.kubeflow.host }}
  PACFLOW_NAMESPACE: {{ quote .Release.Namespace }}
  {{- with .Values.kubeflow.url }}
  KF_PIPELINES_UI_ENDPOINT: {{ quote . }}
  {{- end }}
  {{- with .Values.mlflow.url }}
  PACFLOW_MLFLOW_URL: {{ quote . }}
  {{- end }}
