{{- if .Values.mlflow.install }}
{{- $name := print (include "pacflow.name" .) "-mlflow" }}
{{- $own := list $name (print $name "." .Release.Namespace) (print $name "." .Release.Namespace ".svc") (print $name "." .Release.Namespace ".svc.cluster.local") }}
{{- $hosts := concat (list "localhost:*" "127.0.0.1:*") .Values.mlflow.allowedHosts }}
{{- range $own }}{{ $hosts = append $hosts (print . ":5000") }}{{ end }}
{{- with .Values.mlflow.url }}{{ $hosts = append $hosts (urlParse .).host }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "pacflow.labels" . | nindent 4 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "pacflow.labels" . | nindent 6 }}
      app.kubernetes.io/component: mlflow
  template:
    metadata:
      labels:
        {{- include "pacflow.podLabels" . | nindent 8 }}
        app.kubernetes.io/component: mlflow
      annotations:
        checksum/config: {{ print (include (print .Template.BasePath "/configmap.yaml") .) (include (print .Template.BasePath "/env-configmap.yaml") .) | sha256sum }}
    spec:
      {{- include "pacflow.pod" . | nindent 6 }}
        {{- if not .Values.mlflow.databaseSecret }}
        - {name: database, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
      containers:
        - name: mlflow
          command: [mlflow, server, --host=0.0.0.0, --port=5000, --workers=2]
          env:
            - {name: MLFLOW_ARTIFACTS_DESTINATION, value: {{ .Values.mlflow.artifacts | default (print (include "pacflow.defaultPrefix" .) "/mlflow") | quote }}}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            # It answers 403 to any other name, while its probes still pass.
            - {name: MLFLOW_SERVER_ALLOWED_HOSTS, value: {{ join "," $hosts | quote }}}
            {{- with .Values.mlflow.url }}
            - {name: MLFLOW_SERVER_CORS_ALLOWED_ORIGINS, value: {{ print (urlParse .).scheme "://" (urlParse .).host | quote }}}
            {{- end }}
            - name: MLFLOW_BACKEND_STORE_URI
              {{- with .Values.mlflow.databaseSecret }}
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: uri}}
              {{- else }}
              value: sqlite:////state/mlflow.db
              {{- end }}
          ports: [{containerPort: 5000}]
          readinessProbe: {httpGet: {path: /health, port: 5000}}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
          {{- include "pacflow.container" . | nindent 10 }}
            {{- if not .Values.mlflow.databaseSecret }}
            - {name: database, mountPath: /state}
            {{- end }}
{{- end }}
