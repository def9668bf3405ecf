{{- $gpus := ternary 1 0 .Values.test.gpu }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "pacflow.name" . }}-doctor
  labels: {{- include "pacflow.podLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- if $gpus }}
  nodeSelector: {{ .Values.cluster.node_selector | default dict | toJson }}
  tolerations: {{ .Values.cluster.tolerations | default list | toJson }}
  {{- end }}
  {{- include "pacflow.pod" . | nindent 2 }}
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: {{ .Values.cluster.shared_memory | default "4Gi" }}}}
  containers:
    - name: doctor
      command: [sh, -c, "pacflow doctor --gpus={{ $gpus }}{{ if .Values.test.run }} && pacflow doctor --run{{ end }}"]
      resources:
        requests: {cpu: 250m, memory: 4Gi}
        limits:
          memory: 8Gi
          {{- if $gpus }}
          {{ .Values.cluster.gpu_type | default "nvidia.com/gpu" }}: 1
          {{- end }}
      {{- include "pacflow.container" . | nindent 6 }}
        - {name: shm, mountPath: /dev/shm}
