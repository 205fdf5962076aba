apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "helm-guard.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- /* A failure policy is per webhook, so each namespaced one comes once per on-outage value. */}}
  {{- range $outage, $failure := dict "allow" "Ignore" "deny" "Fail" }}
  {{- $suffix := ternary "" "-strict" (eq $outage "allow") }}
  {{- $byOutage := include "helm-guard.labelIn" (list "on-outage" $.Values.defaults.onOutage (list $outage) (without (list "allow" "deny") $outage)) }}
  {{- $namespaces := print "namespaceSelector:\n  matchExpressions:" (include "helm-guard.guardedNamespaces" $ | nindent 4) ($byOutage | nindent 4) }}
  - {{ include "helm-guard.webhook" (list $ (print "records" $suffix) "validate" $failure) | indent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE, DELETE], scope: Namespaced }
    {{- $namespaces | nindent 4 }}
    objectSelector:
      matchLabels: { owner: helm }
    matchConditions:
      {{- include "helm-guard.notSystem" $ | nindent 6 }}
      # A collection delete, which namespace deletion uses, has no name.
      - name: is-record
        expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')
  {{- include "helm-guard.objectWebhooks" (list $ $suffix $failure "Namespaced" $namespaces) | nindent 2 }}
  {{- end }}
  {{- include "helm-guard.objectWebhooks" (list $ "-cluster" "Ignore" "Cluster" "namespaceSelector: {}") | nindent 2 }}
  # A guarded release may have objects in a namespace that is off, and a refused uninstall must not delete them.
  - {{ include "helm-guard.webhook" (list $ "objects-elsewhere" "validate" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}] }
        {{- include "helm-guard.labelIn" (list "mode" (include "helm-guard.mode" .) (list "off") (list "enforce" "warn" "audit")) | nindent 8 }}
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      {{- include "helm-guard.notSystem" $ | nindent 6 }}
      {{- include "helm-guard.notBookkeeping" $ | nindent 6 }}
      - name: of-another-namespace
        expression: >-
          has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && !(oldObject.metadata.annotations['meta.helm.sh/release-namespace'] in [request.namespace, '{{ .Release.Namespace }}'])
  - {{ include "helm-guard.webhook" (list $ "policy" "validate-policy" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-policy
        expression: >-
          {{- include "helm-guard.changesPolicy" "" | nindent 10 }}
