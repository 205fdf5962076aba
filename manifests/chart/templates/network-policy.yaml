{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "helm-guard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: {{ .Values.webhook.port }} }]
      from: {{ toJson .Values.networkPolicy.webhookFrom }}
    - ports: [{ port: health }]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
