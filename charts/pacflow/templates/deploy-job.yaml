# Named by revision, since a Job cannot change. What it does is idempotent.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "pacflow.name" . }}-deploy-{{ .Release.Revision }}
  labels: {{- include "pacflow.labels" . | nindent 4 }}
    app.kubernetes.io/component: deploy
spec:
  backoffLimit: 6
  template:
    metadata:
      labels:
        {{- include "pacflow.podLabels" . | nindent 8 }}
        app.kubernetes.io/component: deploy
    spec:
      restartPolicy: Never
      {{- include "pacflow.pod" . | nindent 6 }}
        - {name: deploy, configMap: {name: {{ include "pacflow.name" . }}-deploy}}
      containers:
        - name: deploy
          command: [pacflow, deploy, --cluster=/etc/pacflow/cluster.yaml, --schedules=/etc/pacflow/schedules.yaml]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          {{- include "pacflow.container" . | nindent 10 }}
            - {name: deploy, mountPath: /etc/pacflow, readOnly: true}
