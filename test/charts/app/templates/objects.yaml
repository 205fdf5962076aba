apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
  labels:
    app.kubernetes.io/instance: {{ .Release.Name }}
data:
  marker: {{ .Values.marker | quote }}
{{- range .Values.objects }}
---
{{ toYaml . }}
{{- end }}
