{{/*
An upgrade from 0.1.0 misses no review, although each version's replicas can answer only that version's webhooks.
That one upgrade keeps the old webhooks as previous-NAME. They use the Service's port 443, which reaches only the
old replicas. A new replica removes their rules once it answers, and the next upgrade drops them.
*/}}

{{/* The webhooks of 0.1.0 in the cluster, as list items. Takes the configuration's kind. */}}
{{- define "helm-guard.previousWebhooks" -}}
{{- range (lookup "admissionregistration.k8s.io/v1" . "" "helm-guard").webhooks }}
  {{- $path := .clientConfig.url | default (dig "service" "path" "" .clientConfig) }}
  {{- if and .rules (regexMatch "/(validate|mutate)(-policy)?$" $path) }}
    {{- /* They outlive their replicas for a moment, so they fail open. The new webhooks keep on-outage=deny. */}}
- {{ merge (dict "name" (print "previous-" (trimPrefix "previous-" .name)) "failurePolicy" "Ignore") . | toJson }}
  {{- end }}
{{- end }}
{{- end }}
