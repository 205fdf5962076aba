{{- $defaults := dict "mode" (include "helm-guard.mode" .) "adopt" .Values.defaults.adopt "recover" .Values.defaults.recover "stale-after" .Values.defaults.staleAfter "on-outage" .Values.defaults.onOutage }}
{{- $settings := dict "defaults" $defaults "adoption" .Values.adopt.enabled "recovery" .Values.recovery.enabled "clusterRules" .Values.adopt.clusterRules }}
{{- $_ := set $settings "adoptable" (include "helm-guard.adoptableResources" . | fromJson) }}
{{- $_ := set $settings "clientCertificates" .Values.webhook.clientCertificates }}
{{- $_ := set $settings "certificates" (pick .Values.certificates "source" "secretName") }}
{{- /* No endpoints have to drop a server outside the cluster. Its busy connections need a second to close. */}}
{{- $_ := set $settings "shutdownDelaySeconds" (ternary .Values.shutdownDelaySeconds 1 (empty .Values.webhook.url)) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
data:
  settings.json: | {{- toPrettyJson $settings | nindent 4 }}
