{{- /* docs/operations.md has a table of what each webhook receives. The server writes the rules that are missing here. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "helm-guard.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- with include "helm-guard.previousWebhooks" (dict "root" . "kind" "ValidatingWebhookConfiguration") }}{{ . | indent 2 }}{{ end }}
  # The first write of an operation. Its manifest is compared with the cluster, which takes the longest.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "records" "failure" "Ignore" "timeoutPercent" 100) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failOpenNamespaces" . | nindent 8 }}
    objectSelector:
      matchLabels: { owner: helm }
    matchConditions: {{- include "helm-guard.recordConditions" . | nindent 6 }}

  # The server adds a condition that leaves out routine writes: superseding a revision, and pruning a superseded one.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "record-changes" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failOpenNamespaces" . | nindent 8 }}
    objectSelector:
      matchLabels: { owner: helm }
    matchConditions: {{- include "helm-guard.recordConditions" . | nindent 6 }}

  # Creates of hooks, and deletes. A hook has no label that a selector could match.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "objects" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failOpenNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.notOfWorkloads" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.objectConditions" . | nindent 6 }}

  # Pods have their own webhook so that it can skip a Job's Pods by label. A hook Job can carry that label too,
  # so the webhook above must not skip it.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "pods" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failOpenNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.notOfWorkloads" . | nindent 8 }}
        - { key: batch.kubernetes.io/job-name, operator: DoesNotExist }
    matchConditions: {{- include "helm-guard.objectConditions" . | nindent 6 }}

  # The same for Namespaces, whatever their own labels say. A delete lists everything inside, so it takes longer.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "namespaces" "failure" "Ignore" "timeoutPercent" 100) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, DELETE], scope: Cluster }
    matchConditions: {{- include "helm-guard.objectConditions" . | nindent 6 }}

  # A guarded release may have objects in a namespace that is off, and a refused uninstall must not delete them.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "objects-elsewhere" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.otherNamespaces" . | nindent 8 }}
        {{- include "helm-guard.labelIn" (dict "label" "mode" "default" (include "helm-guard.mode" .) "wanted" (list "off") "others" (list "enforce" "warn" "audit")) | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.managedByHelm" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.couldBeHelm" . | nindent 6 }}
      - name: of-another-namespace
        expression: >-
          {{- include "helm-guard.owned" (dict "root" . "object" "oldObject") | nindent 10 }}
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != request.namespace

  # It has rules only while a run that lost its lock may be alive. The server then adds a condition that names it.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "late-writes" "failure" "Ignore" "timeoutPercent" 30) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failOpenNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.managedByHelm" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.writeConditions" . | nindent 6 }}

  # It has rules only while a release needs them: for Leases in a chart, and for adopted objects that bear no mark.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "extra-deletes" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.notOfWorkloads" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.couldBeHelm" . | nindent 6 }}
      - name: not-sent-by-another-webhook
        expression: >-
          request.resource.resource == 'leases' || !{{ include "helm-guard.knownToHelm" . | nindent 10 | trim }}
  {{- if not .Values.adopt.enabled }}

  # Otherwise the mutating webhook named handover receives these.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "owner-changes" "failure" "Ignore" "timeoutPercent" 50) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failOpenNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.managedByHelm" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.couldBeHelm" . | nindent 6 }}
      - name: changes-owner
        expression: >-
          {{- include "helm-guard.changesOwner" . | nindent 10 }}
  {{- end }}

  # A failure policy is per webhook, so on-outage=deny has three of its own.
  - {{ include "helm-guard.webhook" (dict "root" . "name" "records-strict" "failure" "Fail" "timeoutPercent" 100) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failClosedNamespaces" . | nindent 8 }}
    objectSelector:
      matchLabels: { owner: helm }
    matchConditions: {{- include "helm-guard.recordConditions" . | nindent 6 }}

  - {{ include "helm-guard.webhook" (dict "root" . "name" "objects-strict" "failure" "Fail" "timeoutPercent" 100) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failClosedNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.notOfWorkloads" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.objectConditions" . | nindent 6 }}

  - {{ include "helm-guard.webhook" (dict "root" . "name" "writes-strict" "failure" "Fail" "timeoutPercent" 100) | nindent 4 | trim }}
    namespaceSelector:
      matchExpressions: {{- include "helm-guard.failClosedNamespaces" . | nindent 8 }}
    objectSelector:
      matchExpressions: {{- include "helm-guard.managedByHelm" . | nindent 8 }}
    matchConditions: {{- include "helm-guard.writeConditions" . | nindent 6 }}

  - {{ include "helm-guard.webhook" (dict "root" . "name" "policy" "failure" "Ignore" "timeoutPercent" 100) | nindent 4 | trim }}
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-policy
        expression: >-
          {{- include "helm-guard.changesPolicy" (dict "prefix" "") | nindent 10 }}
