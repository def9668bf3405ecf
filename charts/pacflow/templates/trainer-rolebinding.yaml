{{- if gt (int .Values.cluster.nodes) 1 }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "pacflow.name" . }}-trainer
  labels: {{- include "pacflow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "pacflow.name" . }}-trainer}
subjects:
  - {kind: ServiceAccount, name: {{ include "pacflow.runner" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
