{{- define "helm-guard.webhookMetadata" -}}
{{ include "helm-guard.clusterMetadata" . }}
annotations:
  helm-guard.io/namespace: {{ .Release.Namespace | quote }}
  # AKS rewrites selectors without this.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/helm-guard
  {{- end }}
{{- end }}

{{/*
The fields that every webhook has. The server adds the caBundle and a secret path.
  root            the chart's context
  name            the webhook's name, without its domain
  failure         Ignore or Fail
  timeoutPercent  its timeout, as a share of webhook.timeoutSeconds
*/}}
{{- define "helm-guard.webhook" -}}
name: {{ .name }}.helm-guard.io
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
failurePolicy: {{ .failure }}
timeoutSeconds: {{ max 2 (div (mul .root.Values.webhook.timeoutSeconds .timeoutPercent) 100) }}
clientConfig:
  {{- if .root.Values.webhook.url }}
  url: {{ include "helm-guard.url" . | quote }}
  {{- else }}
  service: { name: helm-guard, namespace: {{ .root.Release.Namespace | quote }}, port: 9443 }
  {{- end }}
{{- end }}

{{- define "helm-guard.baseUrl" -}}
{{ trimSuffix "/" .Values.webhook.url }}/
{{- end }}

{{/* A URL cannot be left to the server, so an upgrade repeats the one that the server wrote. Takes root and name. */}}
{{- define "helm-guard.url" -}}
{{- $url := include "helm-guard.baseUrl" .root }}
{{- range $kind := list "ValidatingWebhookConfiguration" "MutatingWebhookConfiguration" }}
  {{- range (lookup "admissionregistration.k8s.io/v1" $kind "" "helm-guard").webhooks }}
    {{- if and (eq .name (print $.name ".helm-guard.io")) (hasPrefix (print $url $.name "/") (.clientConfig.url | default "")) }}
      {{- $url = .clientConfig.url }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $url }}
{{- end }}

{{/*
Selects the namespaces where a label, or else its default, has one of some values.
  label, default  the label's name without its prefix, and its default
  wanted, others  the values to select, and all the rest
*/}}
{{- define "helm-guard.labelIn" -}}
{{- if has .default .wanted -}}
- { key: helm-guard.io/{{ .label }}, operator: NotIn, values: {{ toJson .others }} }
{{- else -}}
- { key: helm-guard.io/{{ .label }}, operator: In, values: {{ toJson .wanted }} }
{{- end }}
{{- end }}

{{- define "helm-guard.otherNamespaces" -}}
- { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}] }
{{- end }}

{{- define "helm-guard.guardedNamespaces" -}}
{{ include "helm-guard.otherNamespaces" . }}
{{ include "helm-guard.labelIn" (dict "label" "mode" "default" (include "helm-guard.mode" .) "wanted" (list "enforce" "warn" "audit") "others" (list "off")) }}
{{- end }}

{{- define "helm-guard.failOpenNamespaces" -}}
{{ include "helm-guard.guardedNamespaces" . }}
{{ include "helm-guard.labelIn" (dict "label" "on-outage" "default" .Values.defaults.onOutage "wanted" (list "allow") "others" (list "deny")) }}
{{- end }}

{{- define "helm-guard.failClosedNamespaces" -}}
{{ include "helm-guard.guardedNamespaces" . }}
{{ include "helm-guard.labelIn" (dict "label" "on-outage" "default" .Values.defaults.onOutage "wanted" (list "deny") "others" (list "allow")) }}
{{- end }}

{{/* Skips the Pods and ReplicaSets of workloads. A selector costs the API server far less than a condition. */}}
{{- define "helm-guard.notOfWorkloads" -}}
- { key: pod-template-hash, operator: DoesNotExist }
- { key: controller-revision-hash, operator: DoesNotExist }
{{- end }}

{{- define "helm-guard.managedByHelm" -}}
- { key: app.kubernetes.io/managed-by, operator: In, values: [Helm] }
{{ include "helm-guard.notOfWorkloads" . }}
{{- end }}
