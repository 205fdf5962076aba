apiVersion: v1
kind: ServiceAccount
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
rules:
  # A manifest can name any kind. `get` on everything would also open nodes/proxy and pods/exec.
  - { apiGroups: ["*"], resources: ["*"], verbs: [list] }
  # Helm's records, and namespaces' policy.
  - { apiGroups: [""], resources: [secrets, configmaps, namespaces], verbs: [get, watch] }
  # Whether a holder's pod lives.
  - { apiGroups: [""], resources: [pods], verbs: [get] }
  - { apiGroups: [""], resources: [events], verbs: [create] }
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [helm-guard]
    verbs: [get, watch, patch]
  # Which API groups the webhooks' rules must name.
  - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [watch] }
  {{- if .Values.recovery.enabled }}
  - { apiGroups: [""], resources: [secrets, configmaps], verbs: [update] }
  {{- end }}
  {{- range $group, $resources := include "helm-guard.adoptableResources" . | fromJson }}
  - { apiGroups: [{{ quote $group }}], resources: {{ toJson $resources }}, verbs: [patch] }
  {{- if eq $group "rbac.authorization.k8s.io" }}
  {{- $roles := ternary (list "roles" "clusterroles") (list "roles") (or (has "clusterroles" $resources) (has "*" $resources)) }}
  # Kubernetes asks for these even to annotate a role or a binding. The confinement policy allows nothing more.
  - { apiGroups: [{{ $group }}], resources: {{ toJson $roles }}, verbs: [escalate] }
  - { apiGroups: [{{ $group }}], resources: [roles, clusterroles], verbs: [bind] }
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "helm-guard.clusterMetadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: helm-guard }
subjects:
  - { kind: ServiceAccount, name: helm-guard, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, watch, create, update, delete] }
  {{- if eq .Values.certificates.source "self" }}
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
  - { apiGroups: [""], resources: [secrets], resourceNames: [helm-guard-ca], verbs: [update] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: helm-guard }
subjects:
  - { kind: ServiceAccount, name: helm-guard, namespace: {{ .Release.Namespace | quote }} }
