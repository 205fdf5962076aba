{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
  {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "helm-guard.selector" . | nindent 6 }}
  endpoints: [{ port: health }]
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
  {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: helm-guard-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "helm-guard.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  helm-guard.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
