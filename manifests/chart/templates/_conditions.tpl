{{/* The webhooks' match conditions, and the CEL that they share. */}}

{{/*
Kubernetes' own actors are never delayed. They are named one by one, since Helm runs under service
accounts of kube-system too.
*/}}
{{- define "helm-guard.notKubernetes" -}}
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

{{/* Also leaves out collection deletes, which have no name, and what controllers make with their parent's metadata. */}}
{{- define "helm-guard.couldBeHelm" -}}
{{ include "helm-guard.notKubernetes" . }}
- name: not-bookkeeping
  expression: >-
    (request.operation != 'DELETE' || has(request.name) && request.name != '')
    && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
    && has((object != null ? object : oldObject).metadata.ownerReferences))
{{- end }}

{{- define "helm-guard.recordConditions" -}}
{{ include "helm-guard.notKubernetes" . }}
- name: is-record
  expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')
{{- end }}

{{/* CEL: an object has an annotation. Takes object, the CEL variable, and key. */}}
{{- define "helm-guard.annotated" -}}
has({{ .object }}.metadata.annotations) && '{{ .key }}' in {{ .object }}.metadata.annotations
{{- end }}

{{/* CEL: an object belongs to a release other than ours. Takes root, and object, the CEL variable. */}}
{{- define "helm-guard.owned" -}}
{{ include "helm-guard.annotated" (dict "object" .object "key" "meta.helm.sh/release-namespace") }}
&& {{ .object }}.metadata.annotations['meta.helm.sh/release-namespace'] != '{{ .root.Release.Namespace }}'
{{- end }}

{{/* CEL: the object that is deleted is a release's, a hook, or marked as adopted. */}}
{{- define "helm-guard.knownToHelm" -}}
({{ include "helm-guard.owned" (dict "root" . "object" "oldObject") }}
|| {{ include "helm-guard.annotated" (dict "object" "oldObject" "key" "helm.sh/hook") }}
|| {{ include "helm-guard.annotated" (dict "object" "oldObject" "key" "helm-guard.io/adopted-by") }})
{{- end }}

{{- define "helm-guard.objectConditions" -}}
{{ include "helm-guard.couldBeHelm" . }}
- name: creates-hook-or-deletes
  expression: >-
    request.operation == 'DELETE' ? {{ include "helm-guard.knownToHelm" . | nindent 4 | trim }}
    : has(object.metadata) && {{ include "helm-guard.annotated" (dict "object" "object" "key" "helm.sh/hook") }}
    && !({{ include "helm-guard.owned" (dict "root" . "object" "object") | nindent 4 | trim }})
{{- end }}

{{- define "helm-guard.writeConditions" -}}
{{ include "helm-guard.couldBeHelm" . }}
- name: is-owned
  expression: >-
    {{- include "helm-guard.owned" (dict "root" . "object" "object") | nindent 4 }}
{{- end }}

{{/* CEL: kubectl names itself on a write. */}}
{{- define "helm-guard.byKubectl" -}}
has(request.options.fieldManager) && request.options.fieldManager.startsWith('kubectl')
{{- end }}

{{/* CEL: an update names another release than the object did. */}}
{{- define "helm-guard.changesOwner" -}}
has(oldObject.metadata.annotations) && has(object.metadata.annotations)
&& ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace'].exists(k, k in oldObject.metadata.annotations
&& k in object.metadata.annotations && object.metadata.annotations[k] != oldObject.metadata.annotations[k])
{{- end }}

{{/* CEL: the write changes a helm-guard.io/ label or annotation of a Namespace. Takes prefix, the start of its name. */}}
{{- define "helm-guard.changesPolicy" -}}
[object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
&& a.metadata[f].exists(k, k.startsWith('helm-guard.io/{{ .prefix }}') && [object, oldObject].exists(b,
b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
{{- end }}
