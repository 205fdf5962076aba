{{- if eq .Values.certificates.source "cert-manager" }}
{{- $namespace := .Release.Namespace | quote }}
{{- if not .Values.certificates.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: { name: helm-guard-self-signed, namespace: {{ $namespace }} }
spec: { selfSigned: {} }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: helm-guard-issuer, namespace: {{ $namespace }} }
spec:
  isCA: true
  commonName: helm-guard-ca
  secretName: helm-guard-issuer
  duration: 87600h
  issuerRef: { name: helm-guard-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
spec:
  ca: { secretName: helm-guard-issuer }
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
spec:
  secretName: {{ .Values.certificates.secretName | quote }}
  dnsNames: [helm-guard.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.certificates.issuerRef | default (dict "name" "helm-guard") | toJson }}
{{- end }}
