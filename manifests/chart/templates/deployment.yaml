{{- if not .Values.webhook.url }}
{{- if and .Values.webhook.hostNetwork (eq (int .Values.webhook.port) 10250) }}
{{- fail "webhook.hostNetwork needs another webhook.port: the kubelet listens on 10250" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "helm-guard.selector" . | nindent 6 }}
  strategy:
    # On the host's network, a surge could find no node with free ports.
    rollingUpdate:
      maxSurge: {{ ternary 0 1 .Values.webhook.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.webhook.hostNetwork }}
  template:
    metadata:
      labels: {{- include "helm-guard.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: helm-guard
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 30 }}
      {{- if .Values.webhook.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- range $field, $value := merge (dict "imagePullSecrets" .Values.image.pullSecrets) (pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity") }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "helm-guard.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: helm-guard
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            # The pod's own address, whichever IP family the cluster uses.
            - --host=$(POD_IP)
            - --port={{ .Values.webhook.port }}
            - --health-port={{ .Values.webhook.healthPort }}
            - --namespace={{ .Release.Namespace }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: reviews, containerPort: {{ .Values.webhook.port }} }
            - { name: health, containerPort: {{ .Values.webhook.healthPort }} }
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
spec:
  selector: {{- include "helm-guard.selector" . | nindent 4 }}
  ports:
    - { name: reviews, port: 9443, targetPort: reviews }
    - { name: health, port: 8080, targetPort: health }
    {{- if include "helm-guard.previousWebhooks" (dict "root" . "kind" "ValidatingWebhookConfiguration") }}
    # Only the pods of 0.1.0 have a port of this name.
    - { name: webhook, port: 443, targetPort: webhook }
    {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "helm-guard.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A broken replica must never hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "helm-guard.selector" . | nindent 6 }}
{{- end }}
{{- end }}
