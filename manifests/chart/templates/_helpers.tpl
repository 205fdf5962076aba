{{- define "helm-guard.selector" -}}
app.kubernetes.io/name: helm-guard
{{- end }}

{{- define "helm-guard.labels" -}}
{{ include "helm-guard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "helm-guard.clusterMetadata" -}}
name: helm-guard
labels: {{- include "helm-guard.labels" . | nindent 2 }}
{{- end }}

{{- define "helm-guard.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "helm-guard.clusterMetadata" . }}
{{- end }}

{{- define "helm-guard.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:helm-guard
{{- end }}

{{/* YAML reads a bare off as false. */}}
{{- define "helm-guard.mode" -}}
{{ .Values.defaults.mode | default "off" }}
{{- end }}
