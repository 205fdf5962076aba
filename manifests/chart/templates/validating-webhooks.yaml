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
  - {{ include "helm-guard.webhook" (list $ "policy" "validate-policy" "Ignore") | indent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-policy
        expression: >-
          {{- include "helm-guard.changesPolicy" "" | nindent 10 }}
