{{/* What every pod has. Its token is for Kubeflow alone, and opens nothing in Kubernetes. */}}
{{- define "pacflow.pod" -}}
serviceAccountName: {{ include "pacflow.name" . }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.pullSecret }}
imagePullSecrets: [{name: {{ quote . }}}]
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with .Values.cluster.ca_bundle }}
  - {name: ca, configMap: {name: {{ quote . }}}}
  {{- end }}
  - name: kubeflow-token
    projected:
      sources:
        - serviceAccountToken: {audience: pipelines.kubeflow.org, expirationSeconds: 7200, path: token}
{{- end }}

{{- define "pacflow.container" -}}
image: {{ quote .Values.image }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
envFrom:
  - configMapRef: {name: {{ include "pacflow.name" . }}}
  - configMapRef: {name: {{ include "pacflow.name" . }}-env}
  - secretRef: {name: {{ quote .Values.existingSecret }}, optional: true}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.cluster.ca_bundle }}
  - {name: ca, mountPath: /etc/pacflow-ca, readOnly: true}
  {{- end }}
  - {name: kubeflow-token, mountPath: /var/run/secrets/kubeflow/pipelines, readOnly: true}
{{- end }}
