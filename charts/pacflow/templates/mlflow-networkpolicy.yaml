{{- if .Values.mlflow.install }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "pacflow.name" . }}-mlflow
  labels: {{- include "pacflow.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "pacflow.labels" . | nindent 6 }}
      app.kubernetes.io/component: mlflow
  ingress:
    - from: [{podSelector: {}}]
{{- end }}
