{{/* CEL: two maps are equal but for some keys. Takes (new, old, keys). */}}
{{- define "helm-guard.sameBut" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $keys := index . 2 | toJson -}}
{{ $new }}.all(k, k in {{ $keys }} || k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) && {{ $old }}.all(k, k in {{ $keys }} || k in {{ $new }})
{{- end }}
{{- if .Values.confinement.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # No wider than RBAC, since the API server spends time on every request that a rule matches.
      {{- if .Values.adopt.enabled }}
      - { apiGroups: {{ toJson .Values.adopt.apiGroups }}, apiVersions: ["*"], resources: ["*/*"], operations: [UPDATE, CONNECT] }
      {{- end }}
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE] }
  matchConditions:
    - name: is-helm-guard
      expression: request.userInfo.username == '{{ include "helm-guard.user" . }}'
  variables:
    {{- range list "labels" "annotations" }}
    - name: {{ . }}
      expression: "has(object.metadata.{{ . }}) ? object.metadata.{{ . }} : {}"
    - name: old{{ . }}
      expression: "has(oldObject.metadata.{{ . }}) ? oldObject.metadata.{{ . }} : {}"
    {{- end }}
    - name: resource
      expression: request.resource.group + '/' + request.resource.resource
    - name: ours
      expression: >-
        has(request.namespace) && request.namespace == '{{ .Release.Namespace }}'
        && (variables.resource == 'coordination.k8s.io/leases' && 'helm-guard.io/lock' in variables.oldlabels
        || variables.resource == '/secrets' && request.name == 'helm-guard-ca' && object.type == 'kubernetes.io/tls')
    - name: record
      expression: >-
        variables.resource in ['/secrets', '/configmaps'] && request.name.startsWith('sh.helm.release.v1.')
        && 'owner' in variables.oldlabels && variables.oldlabels.owner == 'helm'
        && (variables.labels.status in ['failed', 'superseded'] || variables.labels.status == variables.oldlabels.status)
    - name: bundles
      expression: >-
        request.resource.group == 'admissionregistration.k8s.io' && request.name == 'helm-guard'
        && size(object.webhooks) == size(oldObject.webhooks)
        && object.webhooks.all(w, oldObject.webhooks.exists(o, o.name == w.name
        && {{ include "helm-guard.sameBut" (list "w" "o" (list "clientConfig")) }}
        && {{ include "helm-guard.sameBut" (list "w.clientConfig" "o.clientConfig" (list "caBundle")) }}))
    - name: ownership
      expression: >-
        {{ include "helm-guard.sameBut" (list "object" "oldObject" (list "metadata")) }}
        && {{ include "helm-guard.sameBut" (list "object.metadata" "oldObject.metadata" (list "labels" "annotations" "managedFields" "generation" "resourceVersion")) }}
        && {{ include "helm-guard.sameBut" (list "variables.labels" "variables.oldlabels" (list "app.kubernetes.io/managed-by")) }}
        && {{ include "helm-guard.sameBut" (list "variables.annotations" "variables.oldannotations" (list "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" "helm-guard.io/adopted-by" "helm-guard.io/adopted-from")) }}
  validations:
    - expression: >-
        request.operation != 'CONNECT' && (!has(request.subResource) || request.subResource == '')
        && (variables.ours || request.operation == 'UPDATE' && (variables.record || variables.bundles || variables.ownership))
      message: helm-guard may change only Helm's records and ownership metadata
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
spec:
  policyName: helm-guard
  validationActions: [Deny]
{{- end }}
