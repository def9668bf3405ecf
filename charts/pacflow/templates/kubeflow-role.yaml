{{- if .Values.kubeflow.multiUser }}
# A multi-user Kubeflow asks Kubernetes whether its callers may do these things.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "pacflow.name" . }}-kubeflow
  labels: {{- include "pacflow.labels" . | nindent 4 }}
rules:
  - {apiGroups: [pipelines.kubeflow.org], resources: [pipelines, pipelines/versions, experiments], verbs: [get, list, create]}
  - {apiGroups: [pipelines.kubeflow.org], resources: [jobs], verbs: [get, list, create, delete, enable, disable]}
  {{- if or .Values.ui.install .Values.test.run }}
  - {apiGroups: [pipelines.kubeflow.org], resources: [runs], verbs: [get, create, terminate]}
  {{- end }}
{{- end }}
