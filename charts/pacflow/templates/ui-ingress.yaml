{{- if and .Values.ui.install .Values.ui.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "pacflow.name" . }}-ui
  labels: {{- include "pacflow.labels" . | nindent 4 }}
spec:
  {{- with .Values.ui.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .Values.ui.ingress.host }}]
      {{- with .Values.ui.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .Values.ui.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "pacflow.name" . }}-ui, port: {name: http}}
{{- end }}
