# Schedules live in Kubeflow, and would go on firing with no servers to use.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "pacflow.name" . }}-undeploy
  labels: {{- include "pacflow.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "pacflow.podLabels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "pacflow.pod" . | nindent 6 }}
      containers:
        - name: undeploy
          command: [pacflow, undeploy]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          {{- include "pacflow.container" . | nindent 10 }}
