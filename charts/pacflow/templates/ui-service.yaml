{{- if .Values.ui.install }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "pacflow.name" . }}-ui
  labels: {{- include "pacflow.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "pacflow.labels" . | nindent 4 }}
    app.kubernetes.io/component: ui
  ports: [{name: http, port: 8080}]
{{- end }}
