{{- /* An upgrade with --reuse-values has no such value, and must get the default. */}}
{{- if dig "flowControl" "enabled" true .Values.AsMap }}
# Requests that wait for a review hold their priority level's seats. If the server's own reads queued at the
# same level, the reviews would time out.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: { queues: 8, handSize: 4, queueLengthLimit: 200 }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
spec:
  priorityLevelConfiguration: { name: helm-guard }
  # Ahead of Kubernetes' own schemas for service accounts, which start at 900.
  matchingPrecedence: 850
  distinguisherMethod: { type: ByNamespace }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: helm-guard, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - { apiGroups: ["*"], resources: ["*"], verbs: ["*"], clusterScope: true, namespaces: ["*"] }
      nonResourceRules:
        - { nonResourceURLs: ["*"], verbs: ["*"] }
{{- end }}
