# Generated from manifests/chart by `make manifests`.
apiVersion: v1
kind: Namespace
metadata:
  name: helm-guard
---
# Source: helm-guard/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  # A broken replica must never hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: helm-guard
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
---
# Source: helm-guard/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
data:
  settings.json: |
    {
      "adoption": true,
      "certificates": {
        "secretName": "helm-guard-tls",
        "source": "self"
      },
      "clusterRules": [],
      "defaults": {
        "adopt": "never",
        "mode": "enforce",
        "on-outage": "allow",
        "recover": "auto",
        "stale-after": "30m"
      },
      "recovery": true,
      "shutdownDelaySeconds": 5,
      "trustedNamespaces": [
        "kube-system"
      ]
    }
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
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
  - { apiGroups: [""], resources: [secrets, configmaps], verbs: [update] }
  - { apiGroups: ["*"], resources: ["*"], verbs: [patch] }
  # Kubernetes asks for these even to annotate a role or a binding.
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [escalate, bind] }
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: helm-guard }
subjects:
  - { kind: ServiceAccount, name: helm-guard, namespace: "helm-guard" }
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, watch, create, update, delete] }
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
  - { apiGroups: [""], resources: [secrets], resourceNames: [helm-guard-ca], verbs: [update] }
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: helm-guard }
subjects:
  - { kind: ServiceAccount, name: helm-guard, namespace: "helm-guard" }
---
# Source: helm-guard/templates/deployment.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: helm-guard
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
    - { name: health, port: 8080, targetPort: health }
---
# Source: helm-guard/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: helm-guard
  strategy:
    # On the host's network, a surge could find no node with free ports.
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels:
        app.kubernetes.io/name: helm-guard
        app.kubernetes.io/version: "0.1.0"
    spec:
      serviceAccountName: helm-guard
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: helm-guard
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: helm-guard
      containers:
        - name: helm-guard
          image: "helm-guard:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            # The pod's own address, whichever IP family the cluster uses.
            - --host=$(POD_IP)
            - --port=10250
            - --health-port=8080
            - --namespace=helm-guard
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: webhook, containerPort: 10250 }
            - { name: health, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 640Mi
            requests:
              cpu: 50m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
# Source: helm-guard/templates/mutating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm-guard.io/namespace: "helm-guard"
    # AKS rewrites selectors without this.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: adopt.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /mutate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/adopt, operator: In, values: ["unowned","orphaned"] }
    objectSelector:
      matchExpressions:
        - { key: owner, operator: NotIn, values: [helm] }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: has-no-controller
        expression: >-
          has(object.metadata) && (!has(object.metadata.ownerReferences)
          || !object.metadata.ownerReferences.exists(r, has(r.controller) && r.controller))
  # Lists kept objects in a revision that fails, so that Helm 3 can roll them back.
  - name: failed-records.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /mutate-failed-record }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
    objectSelector:
      matchLabels: { owner: helm, status: failed }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
  # Lets a rollback pass over an object that has moved, and gives an adopted one to the manager that applies it.
  - name: handover.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /mutate-handover }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE] }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: is-adopted-or-changes-owner
        expression: >-
          has(oldObject.metadata.annotations) && has(object.metadata.annotations)
          && ('helm-guard.io/adopted-by' in oldObject.metadata.annotations
          || ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace'].exists(k, k in oldObject.metadata.annotations
          && k in object.metadata.annotations && object.metadata.annotations[k] != oldObject.metadata.annotations[k]))
  - name: scope.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /mutate-policy }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-adoption
        expression: >-
          [object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
          && a.metadata[f].exists(k, k.matches('^helm-guard[.]io/adopt') && [object, oldObject].exists(b,
          b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
          && authorizer.group('*').resource('*').namespace(has(object.metadata.name) ? object.metadata.name : '')
          .check('patch').allowed() == true
  - name: scope-tenant.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /mutate-tenant-policy }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-adoption
        expression: >-
          [object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
          && a.metadata[f].exists(k, k.matches('^helm-guard[.]io/adopt') && [object, oldObject].exists(b,
          b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
          && authorizer.group('*').resource('*').namespace(has(object.metadata.name) ? object.metadata.name : '')
          .check('patch').allowed() == false
---
# Source: helm-guard/templates/confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # No wider than RBAC, since the API server spends time on every request that a rule matches.
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [UPDATE, CONNECT] }
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE] }
  matchConditions:
    - name: is-helm-guard
      expression: request.userInfo.username == 'system:serviceaccount:helm-guard:helm-guard'
  variables:
    - name: labels
      expression: "has(object.metadata.labels) ? object.metadata.labels : {}"
    - name: oldlabels
      expression: "has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}"
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: oldannotations
      expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: resource
      expression: request.resource.group + '/' + request.resource.resource
    - name: ours
      expression: >-
        has(request.namespace) && request.namespace == 'helm-guard'
        && (variables.resource == 'coordination.k8s.io/leases' && 'helm-guard.io/lock' in variables.oldlabels
        || variables.resource == '/secrets' && request.name == 'helm-guard-ca' && object.type == 'kubernetes.io/tls')
    - name: record
      expression: >-
        variables.resource in ['/secrets', '/configmaps'] && request.name.startsWith('sh.helm.release.v1.')
        && 'owner' in variables.oldlabels && variables.oldlabels.owner == 'helm'
        && (variables.labels.status in ['failed', 'superseded'] || variables.labels.status == variables.oldlabels.status)
    - name: bundles
      expression: >-
        request.resource.group == 'admissionregistration.k8s.io' && request.name == 'helm-guard'
        && size(object.webhooks) == size(oldObject.webhooks)
        && object.webhooks.all(w, oldObject.webhooks.exists(o, o.name == w.name
        && w.all(k, k in ["clientConfig"] || k in o && w[k] == o[k]) && o.all(k, k in ["clientConfig"] || k in w)
        && w.clientConfig.all(k, k in ["caBundle"] || k in o.clientConfig && w.clientConfig[k] == o.clientConfig[k]) && o.clientConfig.all(k, k in ["caBundle"] || k in w.clientConfig)))
    - name: ownership
      expression: >-
        object.all(k, k in ["metadata"] || k in oldObject && object[k] == oldObject[k]) && oldObject.all(k, k in ["metadata"] || k in object)
        && object.metadata.all(k, k in ["labels","annotations","managedFields","generation","resourceVersion"] || k in oldObject.metadata && object.metadata[k] == oldObject.metadata[k]) && oldObject.metadata.all(k, k in ["labels","annotations","managedFields","generation","resourceVersion"] || k in object.metadata)
        && variables.labels.all(k, k in ["app.kubernetes.io/managed-by"] || k in variables.oldlabels && variables.labels[k] == variables.oldlabels[k]) && variables.oldlabels.all(k, k in ["app.kubernetes.io/managed-by"] || k in variables.labels)
        && variables.annotations.all(k, k in ["meta.helm.sh/release-name","meta.helm.sh/release-namespace","helm-guard.io/adopted-by","helm-guard.io/adopted-from"] || k in variables.oldannotations && variables.annotations[k] == variables.oldannotations[k]) && variables.oldannotations.all(k, k in ["meta.helm.sh/release-name","meta.helm.sh/release-namespace","helm-guard.io/adopted-by","helm-guard.io/adopted-from"] || k in variables.annotations)
  validations:
    - expression: >-
        request.operation != 'CONNECT' && (!has(request.subResource) || request.subResource == '')
        && (variables.ours || request.operation == 'UPDATE' && (variables.record || variables.bundles || variables.ownership))
      message: helm-guard may change only Helm's records and ownership metadata
      reason: Forbidden
---
# Source: helm-guard/templates/confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: helm-guard
  validationActions: [Deny]
---
# Source: helm-guard/templates/validating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm-guard.io/namespace: "helm-guard"
    # AKS rewrites selectors without this.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: records.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: NotIn, values: ["deny"] }
    objectSelector:
      matchLabels: { owner: helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      # A collection delete, which namespace deletion uses, has no name.
      - name: is-record
        expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')
  - name: objects.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: NotIn, values: ["deny"] }
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: of-another-namespace-than-ours
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata.annotations)
          && 'meta.helm.sh/release-namespace' in o.metadata.annotations
          && o.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')
  # Hooks, and objects that --take-ownership has yet to label, carry nothing that a selector could match.
  - name: hooks.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: NotIn, values: ["deny"] }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: hook-or-being-adopted
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata) && has(o.metadata.annotations)
          && ('helm.sh/hook' in o.metadata.annotations || object == null && 'helm-guard.io/adopted-by' in o.metadata.annotations)
          && !('meta.helm.sh/release-namespace' in o.metadata.annotations && has(o.metadata.labels)
          && o.metadata.labels.exists(k, k == 'app.kubernetes.io/managed-by' && o.metadata.labels[k] == 'Helm')))
  - name: records-strict.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: In, values: ["deny"] }
    objectSelector:
      matchLabels: { owner: helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      # A collection delete, which namespace deletion uses, has no name.
      - name: is-record
        expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')
  - name: objects-strict.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: In, values: ["deny"] }
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: of-another-namespace-than-ours
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata.annotations)
          && 'meta.helm.sh/release-namespace' in o.metadata.annotations
          && o.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')
  # Hooks, and objects that --take-ownership has yet to label, carry nothing that a selector could match.
  - name: hooks-strict.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: In, values: ["deny"] }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: hook-or-being-adopted
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata) && has(o.metadata.annotations)
          && ('helm.sh/hook' in o.metadata.annotations || object == null && 'helm-guard.io/adopted-by' in o.metadata.annotations)
          && !('meta.helm.sh/release-namespace' in o.metadata.annotations && has(o.metadata.labels)
          && o.metadata.labels.exists(k, k == 'app.kubernetes.io/managed-by' && o.metadata.labels[k] == 'Helm')))
  - name: objects-cluster.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE], scope: Cluster }
    namespaceSelector: {}
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: of-another-namespace-than-ours
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata.annotations)
          && 'meta.helm.sh/release-namespace' in o.metadata.annotations
          && o.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')
  # Hooks, and objects that --take-ownership has yet to label, carry nothing that a selector could match.
  - name: hooks-cluster.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, DELETE], scope: Cluster }
    namespaceSelector: {}
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: hook-or-being-adopted
        expression: >-
          [object, oldObject].exists(o, o != null && has(o.metadata) && has(o.metadata.annotations)
          && ('helm.sh/hook' in o.metadata.annotations || object == null && 'helm-guard.io/adopted-by' in o.metadata.annotations)
          && !('meta.helm.sh/release-namespace' in o.metadata.annotations && has(o.metadata.labels)
          && o.metadata.labels.exists(k, k == 'app.kubernetes.io/managed-by' && o.metadata.labels[k] == 'Helm')))
  # A guarded release may have objects in a namespace that is off, and a refused uninstall must not delete them.
  - name: objects-elsewhere.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate }
    rules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: In, values: ["off"] }
    objectSelector:
      matchLabels: { app.kubernetes.io/managed-by: Helm }
    matchConditions:
      - name: not-kubernetes-itself
        expression: >-
          !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in [
          'system:serviceaccount:helm-guard:helm-guard',
          'system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler',
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:pod-garbage-collector',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:horizontal-pod-autoscaler',
          'system:serviceaccount:kube-system:ttl-after-finished-controller',
          'system:serviceaccount:kube-system:persistent-volume-binder',
          'system:serviceaccount:kube-system:pvc-protection-controller',
          'system:serviceaccount:kube-system:pv-protection-controller',
          'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
          'system:serviceaccount:kube-system:service-controller',
          'system:serviceaccount:kube-system:root-ca-cert-publisher'])
      - name: not-bookkeeping
        expression: >-
          (request.operation != 'DELETE' || has(request.name) && request.name != '')
          && !((request.resource.group + '/' + request.resource.resource) in ['/events', 'events.k8s.io/events',
          '/nodes', '/bindings'])
          && !(request.operation != 'DELETE' && request.resource.group in ['coordination.k8s.io', 'discovery.k8s.io'])
          && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: of-another-namespace
        expression: >-
          has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && !(oldObject.metadata.annotations['meta.helm.sh/release-namespace'] in [request.namespace, 'helm-guard'])
  - name: policy.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", path: /validate-policy }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-policy
        expression: >-
          [object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
          && a.metadata[f].exists(k, k.matches('^helm-guard[.]io/') && [object, oldObject].exists(b,
          b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
