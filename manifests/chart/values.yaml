image:
  # Where you pushed the image that the Dockerfile builds.
  repository: helm-guard
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# What holds in a namespace that lacks the matching helm-guard.io/ label.
defaults:
  mode: enforce
  adopt: never
  recover: auto
  staleAfter: 30m
  onOutage: allow

adopt:
  # false removes the mutating webhooks and the right to patch objects. A rollback to a revision that lists a
  # moved object is then refused.
  enabled: true
  # What the server may annotate besides the ordinary resources in files/adoptable.yaml, such as
  # widgets.example.com, or *.example.com for a whole group.
  resources: []
  # If not empty, only these API groups of that file, and all of any other group named here. "" is the core group.
  apiGroups: []
  # Rules for cluster-scoped objects: a namespace's rules plus `namespace`, the release's namespace.
  clusterRules: []

recovery:
  # false removes the right to update Helm's records, so the unlock annotation stops working too. Kept objects
  # then stay in earlier revisions, which can make a rollback fail.
  enabled: true

# A ValidatingAdmissionPolicy that confines the service account to records and ownership metadata.
confinement:
  enabled: true

# A priority level of the server's own, so that a busy API server still answers it.
flowControl:
  enabled: true

webhook:
  # https://HOST:PORT of a server outside the cluster. No Deployment or Service is made then.
  url: ""
  # For the slowest reviews. Webhooks that need less get a half or a third of it.
  timeoutSeconds: 10
  # Private GKE clusters reach only ports 443 and 10250.
  port: 10250
  healthPort: 8080
  # For EKS with another CNI. Choose free ports too, since the kubelet has 10250.
  hostNetwork: false
  # For API servers that send a client certificate. Others are known by a secret in the webhook's path.
  clientCertificates:
    # The PEM of the authority that signs them, and the common names to accept.
    ca: ""
    names: []
    # true turns away every request without such a certificate.
    required: false

certificates:
  # self, cert-manager, or secret (a Secret of yours with tls.crt, tls.key and ca.crt).
  source: self
  secretName: helm-guard-tls
  # For cert-manager. Empty makes a self-signed CA and issuer.
  issuerRef: {}

# How long a stopping replica keeps answering while endpoints drop it.
shutdownDelaySeconds: 5

# From docs/performance.md: 20,000 records at rest, and a flood of the largest reviews.
resources:
  requests:
    cpu: 50m
    memory: 192Mi
  limits:
    memory: 640Mi

podDisruptionBudget:
  enabled: true
networkPolicy:
  enabled: false
  # Peers that may send reviews: your API servers. Empty allows all.
  webhookFrom: []
  # Peers that may read the metrics. Empty allows all.
  metricsFrom: []
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  # A ConfigMap for Grafana's dashboard sidecar.
  enabled: false

priorityClassName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
