{{- $names := dict "image" .Values.image "config_map" (include "pacflow.name" .) "secret" .Values.existingSecret }}
{{- range $key, $value := dict "pull_secret" .Values.pullSecret "service_account" .Values.kubeflow.runnerServiceAccount "mlflow_url" (.Values.mlflow.url | default (include "pacflow.mlflowUri" .)) }}
{{- if $value }}{{ $_ := set $names $key $value }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pacflow.name" . }}-deploy
  labels: {{- include "pacflow.labels" . | nindent 4 }}
data:
  cluster.yaml: {{ merge $names .Values.cluster | toJson | quote }}
  schedules.yaml: {{ toJson .Values.schedules | quote }}
