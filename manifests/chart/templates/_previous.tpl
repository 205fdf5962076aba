{{/*
Replicas of 0.1.0 answer only the webhooks of 0.1.0. So that no review is missed, the upgrade from that version keeps
those as previous-NAME until the new replicas answer. They use the Service's port 443, which reaches only the
old replicas. A new replica removes their rules once it answers, and the next upgrade drops them.
*/}}

{{/* The webhooks of 0.1.0 in the cluster, as list items. Takes root, and kind, the configuration's. */}}
{{- define "helm-guard.previousWebhooks" -}}
{{- $kept := dict }}
{{- range (lookup "admissionregistration.k8s.io/v1" .kind "" "helm-guard").webhooks }}
  {{- /* One that points elsewhere than the new webhooks is left out, since the confinement allows only one server. */}}
  {{- $path := "" }}
  {{- if $.root.Values.webhook.url }}
    {{- $path = .clientConfig.url | default "" | trimPrefix (trimSuffix "/" $.root.Values.webhook.url) }}
  {{- else if eq (dig "service" "port" 0 .clientConfig | int) 443 }}
    {{- $path = .clientConfig.service.path | default "" }}
  {{- end }}
  {{- if and .rules (regexMatch "^/(validate|mutate)(-policy)?$" $path) }}
    {{- $name := print "previous-" (trimPrefix "previous-" .name) }}
    {{- /* They outlive their replicas for a moment, so they fail open. The new webhooks keep on-outage=deny. */}}
    {{- $_ := set $kept $name (merge (dict "name" $name "failurePolicy" "Ignore") .) }}
  {{- end }}
{{- end }}
{{- range $kept }}
- {{ toJson . }}
{{- end }}
{{- end }}
