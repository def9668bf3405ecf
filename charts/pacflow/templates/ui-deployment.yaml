{{- if .Values.ui.install }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "pacflow.name" . }}-ui
  labels: {{- include "pacflow.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "pacflow.labels" . | nindent 6 }}
      app.kubernetes.io/component: ui
  template:
    metadata:
      labels:
        {{- include "pacflow.podLabels" . | nindent 8 }}
        app.kubernetes.io/component: ui
      annotations:
        checksum/config: {{ print (include (print .Template.BasePath "/configmap.yaml") .) (include (print .Template.BasePath "/env-configmap.yaml") .) | sha256sum }}
    spec:
      {{- include "pacflow.pod" . | nindent 6 }}
      containers:
        - name: ui
          command:
            - pacflow
            - ui
            - --bind=0.0.0.0
            - --port=8080
            - --allow-host={{ include "pacflow.name" . }}-ui.{{ .Release.Namespace }}.svc.cluster.local
            {{- if .Values.ui.ingress.enabled }}
            - {{ print "--allow-host=" .Values.ui.ingress.host | quote }}
            {{- end }}
            {{- range .Values.ui.dataRoots }}
            - {{ print "--data=" . | quote }}
            {{- else }}
            - --data=/nothing
            {{- end }}
          env:
            - name: PACFLOW_UI_TOKEN
              valueFrom: {secretKeyRef: {name: {{ quote .Values.ui.tokenSecret }}, key: token}}
          ports: [{containerPort: 8080}]
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
          {{- include "pacflow.container" . | nindent 10 }}
{{- end }}
