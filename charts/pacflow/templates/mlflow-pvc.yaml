{{- if and .Values.mlflow.install (not .Values.mlflow.databaseSecret) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "pacflow.name" . }}-mlflow
  labels: {{- include "pacflow.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep  # it holds the model registry
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote .Values.mlflow.storage }}}
{{- end }}
