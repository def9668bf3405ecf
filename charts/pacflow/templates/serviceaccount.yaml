apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pacflow.name" . }}
  labels: {{- include "pacflow.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
automountServiceAccountToken: false
