{{- if .Values.mlflow.install }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "pacflow.name" . }}-mlflow
  labels: {{- include "pacflow.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "pacflow.labels" . | nindent 4 }}
    app.kubernetes.io/component: mlflow
  ports: [{name: http, port: 5000}]
{{- end }}
