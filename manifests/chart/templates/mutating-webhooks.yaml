{{- define "helm-guard.adoptable" -}}
objectSelector:
  matchExpressions:
    - { key: owner, operator: NotIn, values: [helm] }
matchConditions:
  {{- include "helm-guard.notSystem" . | nindent 2 }}
  {{- include "helm-guard.notBookkeeping" . | nindent 2 }}
  - name: has-no-controller
    expression: >-
      has(object.metadata) && (!has(object.metadata.ownerReferences)
      || !object.metadata.ownerReferences.exists(r, has(r.controller) && r.controller))
{{- end }}
{{- if .Values.adopt.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "helm-guard.webhookMetadata" . | nindent 2 }}
webhooks:
  - {{ include "helm-guard.webhook" (list . "adopt" "mutate" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: {{ toJson .Values.adopt.apiGroups }}, apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        {{- include "helm-guard.guardedNamespaces" . | nindent 8 }}
        {{- include "helm-guard.labelIn" (list "adopt" .Values.defaults.adopt (list "unowned" "orphaned") (list "never")) | nindent 8 }}
    {{- include "helm-guard.adoptable" . | nindent 4 }}
  {{- if .Values.adopt.clusterRules }}
  - {{ include "helm-guard.webhook" (list . "adopt-cluster" "mutate" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: {{ toJson .Values.adopt.apiGroups }}, apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Cluster }
    {{- include "helm-guard.adoptable" . | nindent 4 }}
  {{- end }}
  # Lists kept objects in a revision that fails, so that Helm 3 can roll them back.
  - {{ include "helm-guard.webhook" (list . "failed-records" "mutate-failed-record" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        {{- include "helm-guard.guardedNamespaces" . | nindent 8 }}
    objectSelector:
      matchLabels: { owner: helm, status: failed }
    matchConditions:
      {{- include "helm-guard.notSystem" . | nindent 6 }}
  # Lets a rollback pass over an object that has moved, and gives an adopted one to the manager that applies it.
  - {{ include "helm-guard.webhook" (list . "handover" "mutate-handover" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE] }
    namespaceSelector:
      matchExpressions:
        {{- include "helm-guard.guardedNamespaces" . | nindent 8 }}
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      {{- include "helm-guard.notSystem" . | nindent 6 }}
      - name: is-adopted-or-changes-owner
        expression: >-
          has(oldObject.metadata.annotations) && has(object.metadata.annotations)
          && ('helm-guard.io/adopted-by' in oldObject.metadata.annotations
          || ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace'].exists(k, k in oldObject.metadata.annotations
          && k in object.metadata.annotations && object.metadata.annotations[k] != oldObject.metadata.annotations[k]))
  {{- /*
  Adoption reaches only the kinds that the policy's author may patch. During an outage nobody could work
  that out, so an author who may not patch everything has to wait.
  */}}
  {{- range $name, $limited := dict "scope" false "scope-tenant" true }}
  - {{ include "helm-guard.webhook" (list $ $name (ternary "mutate-tenant-policy" "mutate-policy" $limited) (ternary "Fail" "Ignore" $limited)) | indent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-adoption
        expression: >-
          {{- include "helm-guard.changesPolicy" "adopt" | nindent 10 }}
          && authorizer.group('*').resource('*').namespace(has(object.metadata.name) ? object.metadata.name : '')
          .check('patch').allowed() == {{ not $limited }}
  {{- end }}
{{- end }}
