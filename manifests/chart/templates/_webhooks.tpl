{{- define "helm-guard.webhookMetadata" -}}
{{ include "helm-guard.clusterMetadata" . }}
annotations:
  helm-guard.io/namespace: {{ .Release.Namespace | quote }}
  # AKS rewrites selectors without this.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/helm-guard
  {{- end }}
{{- end }}

{{/* Takes (root, name, path, failure policy). The server maintains the caBundle. */}}
{{- define "helm-guard.webhook" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}.helm-guard.io
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
failurePolicy: {{ index . 3 }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  {{- with $root.Values.webhook.url }}
  url: {{ printf "%s/%s" (trimSuffix "/" .) (index $ 2) | quote }}
  {{- else }}
  service: { name: helm-guard, namespace: {{ $root.Release.Namespace | quote }}, path: /{{ index . 2 }} }
  {{- end }}
{{- end }}

{{/* Selects namespaces where a label, or else its default, is among some values. Takes (label, default, in, others). */}}
{{- define "helm-guard.labelIn" -}}
{{- if has (index . 1) (index . 2) -}}
- { key: helm-guard.io/{{ index . 0 }}, operator: NotIn, values: {{ index . 3 | toJson }} }
{{- else -}}
- { key: helm-guard.io/{{ index . 0 }}, operator: In, values: {{ index . 2 | toJson }} }
{{- end }}
{{- end }}

{{- define "helm-guard.guardedNamespaces" -}}
- { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}] }
{{ include "helm-guard.labelIn" (list "mode" (include "helm-guard.mode" .) (list "enforce" "warn" "audit") (list "off")) }}
{{- end }}

{{/*
Kubernetes' own actors are never delayed. They are named one by one, since Helm runs under service
accounts of kube-system too.
*/}}
{{- define "helm-guard.notSystem" -}}
- name: not-kubernetes-itself
  expression: >-
    !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
    '{{ include "helm-guard.user" . }}',
    'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
    {{- range list "generic-garbage-collector" "namespace-controller" "pod-garbage-collector" "deployment-controller" "horizontal-pod-autoscaler" "ttl-after-finished-controller" "persistent-volume-binder" "pvc-protection-controller" "pv-protection-controller" "clusterrole-aggregation-controller" "service-controller" }}
    'system:serviceaccount:kube-system:{{ . }}',
    {{- end }}
    'system:serviceaccount:kube-system:root-ca-cert-publisher'])
{{- end }}

{{/*
Leaves out what Helm never sends: collection deletes, reviews, and the cluster's own bookkeeping. A chart may
hold a Lease or an EndpointSlice, so their deletes are reviewed.
*/}}
{{- define "helm-guard.notBookkeeping" -}}
- name: not-bookkeeping
  expression: >-
    (request.operation != 'DELETE' || has(request.name) && request.name != '')
    && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
    '/nodes', '/bindings'])
    && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
    && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
    && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
    && has((object != null ? object : oldObject).metadata.ownerReferences))
{{- end }}

{{/* The two webhooks on releases' objects. Takes (root, name suffix, failure policy, scope, namespace selector). */}}
{{- define "helm-guard.objectWebhooks" -}}
{{- $root := index . 0 -}}
- {{ include "helm-guard.webhook" (list $root (print "objects" (index . 1)) "validate" (index . 2)) | indent 2 | trim }}
  rules:
    - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE], scope: {{ index . 3 }} }
  {{- index . 4 | nindent 2 }}
  objectSelector:
    matchLabels: { app.kubernetes.io/managed-by: Helm }
  matchConditions:
    {{- include "helm-guard.notSystem" $root | nindent 4 }}
    {{- include "helm-guard.notBookkeeping" $root | nindent 4 }}
    - name: of-another-namespace-than-ours
      expression: >-
        [object, oldObject].exists(o, o != null && has(o.metadata.annotations)
        && 'meta.helm.sh/release-namespace' in o.metadata.annotations
        && o.metadata.annotations['meta.helm.sh/release-namespace'] != '{{ $root.Release.Namespace }}')
# Hooks, and objects that --take-ownership has yet to label, carry nothing that a selector could match.
- {{ include "helm-guard.webhook" (list $root (print "hooks" (index . 1)) "validate" (index . 2)) | indent 2 | trim }}
  rules:
    - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, DELETE], scope: {{ index . 3 }} }
  {{- index . 4 | nindent 2 }}
  matchConditions:
    {{- include "helm-guard.notSystem" $root | nindent 4 }}
    {{- include "helm-guard.notBookkeeping" $root | nindent 4 }}
    - name: hook-or-being-adopted
      expression: >-
        [object, oldObject].exists(o, o != null && has(o.metadata) && has(o.metadata.annotations)
        && ('helm.sh/hook' in o.metadata.annotations || object == null && 'helm-guard.io/adopted-by' in o.metadata.annotations)
        && !('meta.helm.sh/release-namespace' in o.metadata.annotations && has(o.metadata.labels)
        && o.metadata.labels.exists(k, k == 'app.kubernetes.io/managed-by' && o.metadata.labels[k] == 'Helm')))
{{- end }}

{{/* CEL: the write changes a helm-guard.io/ label or annotation of a Namespace whose key matches a pattern. */}}
{{- define "helm-guard.changesPolicy" -}}
[object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
&& a.metadata[f].exists(k, k.matches('^helm-guard[.]io/{{ . }}') && [object, oldObject].exists(b,
b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
{{- end }}
