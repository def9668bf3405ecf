{{- if .Values.kubeflow.multiUser }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "pacflow.name" . }}-kubeflow
  labels: {{- include "pacflow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "pacflow.name" . }}-kubeflow}
subjects:
  - {kind: ServiceAccount, name: {{ include "pacflow.name" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
