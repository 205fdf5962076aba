{{/* CEL: two maps are equal but for some keys. Takes new and old, the CEL of the maps, and keys. */}}
{{- define "helm-guard.equalExcept" -}}
{{ .new }}.all(k, k in {{ toJson .keys }} || k in {{ .old }} && {{ .new }}[k] == {{ .old }}[k]) && {{ .old }}.all(k, k in {{ toJson .keys }} || k in {{ .new }})
{{- end }}
{{- if .Values.confinement.enabled }}
# What the service account may change in objects.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # No wider than RBAC, since the API server spends time on every request that a rule matches.
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
      {{- range $group, $resources := include "helm-guard.adoptableResources" . | fromJson }}
      - { apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: {{ ternary (list "*/*") $resources (has "*" $resources) | toJson }}, operations: [UPDATE, CONNECT] }
      {{- end }}
  matchConditions:
    - name: is-helm-guard
      expression: request.userInfo.username == '{{ include "helm-guard.user" . }}'
  variables:
    {{- range list "labels" "annotations" }}
    - name: {{ . }}
      expression: "has(object.metadata.{{ . }}) ? object.metadata.{{ . }} : {}"
    - name: old{{ title . }}
      expression: "has(oldObject.metadata.{{ . }}) ? oldObject.metadata.{{ . }} : {}"
    {{- end }}
    - name: isCaSecret
      expression: >-
        request.resource.resource == 'secrets' && request.namespace == '{{ .Release.Namespace }}' && request.name == 'helm-guard-ca'
    - name: changesOnlyOwnership
      expression: >-
        {{ include "helm-guard.equalExcept" (dict "new" "object" "old" "oldObject" "keys" (list "metadata")) }}
        && {{ include "helm-guard.equalExcept" (dict "new" "object.metadata" "old" "oldObject.metadata" "keys" (list "labels" "annotations" "managedFields" "generation" "resourceVersion")) }}
        && {{ include "helm-guard.equalExcept" (dict "new" "variables.labels" "old" "variables.oldLabels" "keys" (list "app.kubernetes.io/managed-by")) }}
        && {{ include "helm-guard.equalExcept" (dict "new" "variables.annotations" "old" "variables.oldAnnotations" "keys" (list "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" "helm-guard.io/adopted-by" "helm-guard.io/adopted-from")) }}
  validations:
    - expression: >-
        request.operation == 'UPDATE' && (!has(request.subResource) || request.subResource == '')
        && (variables.isCaSecret || variables.changesOnlyOwnership)
      message: helm-guard may change only Helm's records and ownership metadata
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
spec:
  policyName: helm-guard
  validationActions: [Deny]
  matchResources:
    excludeResourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
---
# The account may rewrite Helm's records. A write that adds or removes their label is still bound.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helm-guard-secrets
  labels: {{- include "helm-guard.labels" . | nindent 4 }}
spec:
  policyName: helm-guard
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
    objectSelector:
      matchExpressions:
        - { key: owner, operator: NotIn, values: [helm] }
---
# What the service account may change in its own installation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helm-guard-installation
  labels: {{- include "helm-guard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE] }
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [helm-guard]
        operations: [UPDATE]
  matchConditions:
    - name: is-helm-guard
      expression: request.userInfo.username == '{{ include "helm-guard.user" . }}'
  variables:
    - name: isConfiguration
      expression: request.resource.group == 'admissionregistration.k8s.io'
    - name: webhooks
      expression: "variables.isConfiguration ? dyn(object).webhooks : []"
    - name: before
      expression: "variables.isConfiguration ? dyn(oldObject).webhooks : []"
  validations:
    - message: helm-guard may write only its CA Secret in its own namespace
      reason: Forbidden
      expression: >-
        variables.isConfiguration
        || request.resource.resource == 'secrets' && request.name == 'helm-guard-ca' && dyn(object).type == 'kubernetes.io/tls'
    # Besides the fields that the next two checks cover, only the condition named needed-by-a-lock may change.
    - message: helm-guard may not add, remove or redefine a webhook
      reason: Forbidden
      expression: >-
        !variables.isConfiguration || size(variables.webhooks) == size(variables.before)
        && {{ include "helm-guard.equalExcept" (dict "new" "dyn(object.metadata)" "old" "dyn(oldObject.metadata)" "keys" (list "managedFields" "generation" "resourceVersion")) }}
        && variables.webhooks.all(w, variables.before.exists(o, o.name == w.name
        && {{ include "helm-guard.equalExcept" (dict "new" "w" "old" "o" "keys" (list "clientConfig" "rules" "matchConditions")) }}
        && w.matchConditions.filter(c, c.name != 'needed-by-a-lock' || w.failurePolicy != 'Ignore')
        == o.matchConditions.filter(c, c.name != 'needed-by-a-lock' || w.failurePolicy != 'Ignore')))
    - message: helm-guard may not send reviews to another server
      reason: Forbidden
      expression: >-
        {{- if .Values.webhook.url }}
        variables.webhooks.all(w, has(w.clientConfig.url) && w.clientConfig.url.startsWith({{ include "helm-guard.baseUrl" . | toJson }}))
        {{- else }}
        variables.webhooks.all(w, has(w.clientConfig.service) && variables.before.exists(o, o.name == w.name
        && {{ include "helm-guard.equalExcept" (dict "new" "w.clientConfig.service" "old" "o.clientConfig.service" "keys" (list "path")) }}))
        {{- end }}
    # The names are those in src/controllers/webhook-rules.ts. A fail-closed webhook must stay within its namespaces.
    - message: helm-guard may write only the rules that the chart leaves to it, for named groups and no subresource
      reason: Forbidden
      expression: >-
        variables.webhooks.all(w, !has(w.rules) || variables.before.exists(o, o.name == w.name && has(o.rules) && o.rules == w.rules)
        || w.name.matches('^(objects|objects-elsewhere|objects-strict|writes-strict|late-writes|extra-deletes|owner-changes|handover)[.]')
        && w.rules.all(r, !('*' in r.apiGroups) && !r.resources.exists(name, name.contains('/'))
        && (w.failurePolicy == 'Ignore' || r.scope == 'Namespaced')
        && (w.name != 'handover.helm-guard.io' || r.operations == ['UPDATE'])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helm-guard-installation
  labels: {{- include "helm-guard.labels" . | nindent 4 }}
spec:
  policyName: helm-guard-installation
  validationActions: [Deny]
  # On the policy itself, this selector would be parsed again for every request to the API server.
  matchResources:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ .Release.Namespace | quote }} }
{{- end }}
