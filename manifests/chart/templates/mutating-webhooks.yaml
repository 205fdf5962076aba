{{- /* Helm's own writes are left out, so that an outage does not delay each of them. The sweep finds orphans. */}}
{{- define "helm-guard.adoptionFilters" -}}
objectSelector:
  matchExpressions: {{- include "helm-guard.notOfWorkloads" . | nindent 4 }}
    - { key: owner, operator: NotIn, values: [helm] }
matchConditions: {{- include "helm-guard.notKubernetes" . | nindent 2 }}
  - name: has-no-controller
    expression: >-
      has(object.metadata) && (!has(object.metadata.ownerReferences)
      || !object.metadata.ownerReferences.exists(r, has(r.controller) && r.controller))
  - name: not-a-write-of-helm
    expression: >-
      !({{ include "helm-guard.annotated" (dict "object" "object" "key" "meta.helm.sh/release-name") }})
      || (request.operation == 'CREATE' ? !has(request.options.fieldManager) || request.options.fieldManager != 'helm'
      : {{ include "helm-guard.byKubectl" . }})
{{- end }}
{{- if .Values.adopt.enabled }}
{{- $adoptable := include "helm-guard.adoptableResources" . | fromJson }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "helm-guard.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- with include "helm-guard.previousWebhooks" (dict "root" . "kind" "MutatingWebhookConfiguration") }}{{ . | indent 2 }}{{ end }}
  - {{ include "helm-guard.webhook" (dict "root" . "name" "adopt" "failure" "Ignore" "timeoutPercent" 30) | nindent 4 | trim }}
    rules:
      {{- range $group, $resources := $adoptable }}
      - { apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: {{ toJson $resources }}, operations: [CREATE, UPDATE], scope: Namespaced }
      {{- end }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.guardedNamespaces" . | nindent 8 }}
        {{- include "helm-guard.labelIn" (dict "label" "adopt" "default" .Values.defaults.adopt "wanted" (list "unowned" "orphaned") "others" (list "never")) | nindent 8 }}
    {{- include "helm-guard.adoptionFilters" . | nindent 4 }}
  {{- if .Values.adopt.clusterRules }}

  - {{ include "helm-guard.webhook" (dict "root" . "name" "adopt-cluster" "failure" "Ignore" "timeoutPercent" 30) | nindent 4 | trim }}
    rules:
      {{- range $group, $resources := $adoptable }}
      - { apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: {{ toJson $resources }}, operations: [CREATE, UPDATE], scope: Cluster }
      {{- end }}
    {{- include "helm-guard.adoptionFilters" . | nindent 4 }}
  {{- end }}

  # Lists kept objects in a revision that fails, so that Helm 3 can roll them back.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "failed-records" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.guardedNamespaces" . | nindent 8 }}
    objectSelector:
      matchLabels: { owner: helm, status: failed }
    matchConditions: {{- include "helm-guard.notKubernetes" . | nindent 6 }}

  # Updates of objects that change hands. The server writes its rules.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "handover" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.guardedNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.managedByHelm" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.notKubernetes" . | nindent 6 }}
      - name: is-adopted-or-changes-owner
        expression: >-
          {{ include "helm-guard.annotated" (dict "object" "oldObject" "key" "helm-guard.io/adopted-by") }}
          || {{ include "helm-guard.changesOwner" . | nindent 10 | trim }}

  # Adoption reaches only the kinds that the policy's author may patch. During an outage nobody could work
  # that out, so an author who may not patch everything has to wait.
  {{- range list (dict "name" "scope" "failure" "Ignore" "mayPatchAll" true) (dict "name" "scope-tenant" "failure" "Fail" "mayPatchAll" false) }}
  - {{ include "helm-guard.webhook" (dict "root" $ "name" .name "failure" .failure "timeoutPercent" 100) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-adoption
        expression: >-
          {{- include "helm-guard.changesPolicy" (dict "prefix" "adopt") | nindent 10 }}
          && authorizer.group('*').resource('*').namespace(has(object.metadata.name) ? object.metadata.name : '')
          .check('patch').allowed() == {{ .mayPatchAll }}
  {{- end }}
{{- end }}
