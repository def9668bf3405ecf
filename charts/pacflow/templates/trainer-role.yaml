{{- if gt (int .Values.cluster.nodes) 1 }}
# A step starts a TrainJob, and reads its own pod to hand the job to the workflow.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "pacflow.name" . }}-trainer
  labels: {{- include "pacflow.labels" . | nindent 4 }}
rules:
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
{{- end }}
