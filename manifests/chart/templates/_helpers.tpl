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

{{/* JSON of the resources that the server may patch, by API group. */}}
{{- define "helm-guard.adoptableResources" -}}
{{- $defaults := .Files.Get "files/adoptable.yaml" | fromYaml }}
{{- $forbiddenGroups := list "admissionregistration.k8s.io" "coordination.k8s.io" }}
{{- $groups := .Values.adopt.apiGroups | default (list "*") }}
{{- $found := dict }}
{{- range $scope := ternary (list "namespaced") (list "namespaced" "cluster") (empty .Values.adopt.clusterRules) }}
  {{- range $group, $resources := get $defaults $scope }}
    {{- if or (has "*" $groups) (has $group $groups) }}
      {{- $_ := set $found $group (concat (get $found $group | default list) $resources) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $added := .Values.adopt.resources | default list }}
{{- range $group := without $groups "*" }}
  {{- if not (or (hasKey $defaults.namespaced $group) (hasKey $defaults.cluster $group) (has $group $forbiddenGroups)) }}
    {{- $added = append $added (print "*." $group) }}
  {{- end }}
{{- end }}
{{- range $added }}
  {{- $parts := splitn "." 2 . }}
  {{- $group := $parts._1 | default "" }}
  {{- if or (has $group $forbiddenGroups) (has . (list "nodes" "*")) }}
    {{- fail (printf "adopt.resources may not hold %s: helm-guard keeps away from Nodes, Leases and admission objects" .) }}
  {{- end }}
  {{- $resources := append (get $found $group | default list) $parts._0 | uniq }}
  {{- $_ := set $found $group (ternary (list "*") $resources (has "*" $resources)) }}
{{- end }}
{{- ternary $found dict .Values.adopt.enabled | toJson }}
{{- end }}
