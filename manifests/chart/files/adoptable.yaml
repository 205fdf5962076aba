# What the server may annotate by default, by API group. The value adopt.resources adds to this.
namespaced:
  "": [configmaps, limitranges, persistentvolumeclaims, resourcequotas, secrets, serviceaccounts, services]
  apps: [daemonsets, deployments, statefulsets]
  autoscaling: [horizontalpodautoscalers]
  batch: [cronjobs, jobs]
  networking.k8s.io: [ingresses, networkpolicies]
  policy: [poddisruptionbudgets]
  rbac.authorization.k8s.io: [rolebindings, roles]

# These are granted only if adopt.clusterRules has a rule.
cluster:
  "": [namespaces, persistentvolumes]
  apiextensions.k8s.io: [customresourcedefinitions]
  networking.k8s.io: [ingressclasses]
  rbac.authorization.k8s.io: [clusterrolebindings, clusterroles]
  scheduling.k8s.io: [priorityclasses]
  storage.k8s.io: [storageclasses]
