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
    app.kubernetes.io/version: "0.2.0"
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
    app.kubernetes.io/version: "0.2.0"
---
# Source: helm-guard/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "helm-guard"
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
data:
  settings.json: |
    {
      "adoptable": {
        "": [
          "configmaps",
          "limitranges",
          "persistentvolumeclaims",
          "resourcequotas",
          "secrets",
          "serviceaccounts",
          "services"
        ],
        "apps": [
          "daemonsets",
          "deployments",
          "statefulsets"
        ],
        "autoscaling": [
          "horizontalpodautoscalers"
        ],
        "batch": [
          "cronjobs",
          "jobs"
        ],
        "networking.k8s.io": [
          "ingresses",
          "networkpolicies"
        ],
        "policy": [
          "poddisruptionbudgets"
        ],
        "rbac.authorization.k8s.io": [
          "rolebindings",
          "roles"
        ]
      },
      "adoption": true,
      "certificates": {
        "secretName": "helm-guard-tls",
        "source": "self"
      },
      "clientCertificates": {
        "ca": "",
        "names": [],
        "required": false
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
      "shutdownDelaySeconds": 5
    }
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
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
  # Which API groups the webhooks' rules must name.
  - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [watch] }
  - { apiGroups: [""], resources: [secrets, configmaps], verbs: [update] }
  - { apiGroups: [""], resources: ["configmaps","limitranges","persistentvolumeclaims","resourcequotas","secrets","serviceaccounts","services"], verbs: [patch] }
  - { apiGroups: ["apps"], resources: ["daemonsets","deployments","statefulsets"], verbs: [patch] }
  - { apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers"], verbs: [patch] }
  - { apiGroups: ["batch"], resources: ["cronjobs","jobs"], verbs: [patch] }
  - { apiGroups: ["networking.k8s.io"], resources: ["ingresses","networkpolicies"], verbs: [patch] }
  - { apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [patch] }
  - { apiGroups: ["rbac.authorization.k8s.io"], resources: ["rolebindings","roles"], verbs: [patch] }
  # Kubernetes asks for these even to annotate a role or a binding. The confinement policy allows nothing more.
  - { apiGroups: [rbac.authorization.k8s.io], resources: ["roles"], verbs: [escalate] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [bind] }
---
# Source: helm-guard/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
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
    app.kubernetes.io/version: "0.2.0"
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
    app.kubernetes.io/version: "0.2.0"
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
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: helm-guard
  ports:
    - { name: reviews, port: 9443, targetPort: reviews }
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
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: helm-guard
  strategy:
    # On the host's network, a surge could find no node with free ports.
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: helm-guard
        app.kubernetes.io/version: "0.2.0"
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
          image: "helm-guard:0.2.0"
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
            - { name: reviews, containerPort: 10250 }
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
# Source: helm-guard/templates/flow-control.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  priorityLevelConfiguration: { name: helm-guard }
  # Ahead of Kubernetes' own schemas for service accounts, which start at 900.
  matchingPrecedence: 850
  distinguisherMethod: { type: ByNamespace }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: helm-guard, namespace: "helm-guard" }
      resourceRules:
        - { apiGroups: ["*"], resources: ["*"], verbs: ["*"], clusterScope: true, namespaces: ["*"] }
      nonResourceRules:
        - { nonResourceURLs: ["*"], verbs: ["*"] }
---
# Source: helm-guard/templates/mutating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
  annotations:
    helm-guard.io/namespace: "helm-guard"
    # AKS rewrites selectors without this.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: adopt.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: ["*"], resources: ["configmaps","limitranges","persistentvolumeclaims","resourcequotas","secrets","serviceaccounts","services"], operations: [CREATE, UPDATE], scope: Namespaced }
      - { apiGroups: ["apps"], apiVersions: ["*"], resources: ["daemonsets","deployments","statefulsets"], operations: [CREATE, UPDATE], scope: Namespaced }
      - { apiGroups: ["autoscaling"], apiVersions: ["*"], resources: ["horizontalpodautoscalers"], operations: [CREATE, UPDATE], scope: Namespaced }
      - { apiGroups: ["batch"], apiVersions: ["*"], resources: ["cronjobs","jobs"], operations: [CREATE, UPDATE], scope: Namespaced }
      - { apiGroups: ["networking.k8s.io"], apiVersions: ["*"], resources: ["ingresses","networkpolicies"], operations: [CREATE, UPDATE], scope: Namespaced }
      - { apiGroups: ["policy"], apiVersions: ["*"], resources: ["poddisruptionbudgets"], operations: [CREATE, UPDATE], scope: Namespaced }
      - { apiGroups: ["rbac.authorization.k8s.io"], apiVersions: ["*"], resources: ["rolebindings","roles"], operations: [CREATE, UPDATE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/adopt, operator: In, values: ["unowned","orphaned"] }
    objectSelector:
      matchExpressions:
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
      - name: has-no-controller
        expression: >-
          has(object.metadata) && (!has(object.metadata.ownerReferences)
          || !object.metadata.ownerReferences.exists(r, has(r.controller) && r.controller))
      - name: not-a-write-of-helm
        expression: >-
          !(has(object.metadata.annotations) && 'meta.helm.sh/release-name' in object.metadata.annotations)
          || (request.operation == 'CREATE' ? !has(request.options.fieldManager) || request.options.fieldManager != 'helm'
          : has(request.options.fieldManager) && request.options.fieldManager.startsWith('kubectl'))

  # Lists kept objects in a revision that fails, so that Helm 3 can roll them back.
  - name: failed-records.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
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

  # Updates of objects that change hands. The server writes its rules.
  - name: handover.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
    objectSelector:
      matchExpressions:
        - { key: app.kubernetes.io/managed-by, operator: In, values: [Helm] }
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          has(oldObject.metadata.annotations) && 'helm-guard.io/adopted-by' in oldObject.metadata.annotations
          || has(oldObject.metadata.annotations) && has(object.metadata.annotations)
          && ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace'].exists(k, k in oldObject.metadata.annotations
          && k in object.metadata.annotations && object.metadata.annotations[k] != oldObject.metadata.annotations[k])

  # Adoption reaches only the kinds that the policy's author may patch. During an outage nobody could work
  # that out, so an author who may not patch everything has to wait.
  - name: scope.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-adoption
        expression: >-
          [object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
          && a.metadata[f].exists(k, k.startsWith('helm-guard.io/adopt') && [object, oldObject].exists(b,
          b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
          && authorizer.group('*').resource('*').namespace(has(object.metadata.name) ? object.metadata.name : '')
          .check('patch').allowed() == true
  - name: scope-tenant.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-adoption
        expression: >-
          [object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
          && a.metadata[f].exists(k, k.startsWith('helm-guard.io/adopt') && [object, oldObject].exists(b,
          b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
          && authorizer.group('*').resource('*').namespace(has(object.metadata.name) ? object.metadata.name : '')
          .check('patch').allowed() == false
---
# Source: helm-guard/templates/flow-control.yaml
# Requests that wait for a review hold their priority level's seats. If the server's own reads queued at the
# same level, the reviews would time out.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: { queues: 8, handSize: 4, queueLengthLimit: 200 }
---
# Source: helm-guard/templates/confinement.yaml
# What the service account may change in objects.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    # No wider than RBAC, since the API server spends time on every request that a rule matches.
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
      - { apiGroups: [""], apiVersions: ["*"], resources: ["configmaps","limitranges","persistentvolumeclaims","resourcequotas","secrets","serviceaccounts","services"], operations: [UPDATE, CONNECT] }
      - { apiGroups: ["apps"], apiVersions: ["*"], resources: ["daemonsets","deployments","statefulsets"], operations: [UPDATE, CONNECT] }
      - { apiGroups: ["autoscaling"], apiVersions: ["*"], resources: ["horizontalpodautoscalers"], operations: [UPDATE, CONNECT] }
      - { apiGroups: ["batch"], apiVersions: ["*"], resources: ["cronjobs","jobs"], operations: [UPDATE, CONNECT] }
      - { apiGroups: ["networking.k8s.io"], apiVersions: ["*"], resources: ["ingresses","networkpolicies"], operations: [UPDATE, CONNECT] }
      - { apiGroups: ["policy"], apiVersions: ["*"], resources: ["poddisruptionbudgets"], operations: [UPDATE, CONNECT] }
      - { apiGroups: ["rbac.authorization.k8s.io"], apiVersions: ["*"], resources: ["rolebindings","roles"], operations: [UPDATE, CONNECT] }
  matchConditions:
    - name: is-helm-guard
      expression: request.userInfo.username == 'system:serviceaccount:helm-guard:helm-guard'
  variables:
    - name: labels
      expression: "has(object.metadata.labels) ? object.metadata.labels : {}"
    - name: oldLabels
      expression: "has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}"
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: oldAnnotations
      expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: isCaSecret
      expression: >-
        request.resource.resource == 'secrets' && request.namespace == 'helm-guard' && request.name == 'helm-guard-ca'
    - name: changesOnlyOwnership
      expression: >-
        object.all(k, k in ["metadata"] || k in oldObject && object[k] == oldObject[k]) && oldObject.all(k, k in ["metadata"] || k in object)
        && object.metadata.all(k, k in ["labels","annotations","managedFields","generation","resourceVersion"] || k in oldObject.metadata && object.metadata[k] == oldObject.metadata[k]) && oldObject.metadata.all(k, k in ["labels","annotations","managedFields","generation","resourceVersion"] || k in object.metadata)
        && variables.labels.all(k, k in ["app.kubernetes.io/managed-by"] || k in variables.oldLabels && variables.labels[k] == variables.oldLabels[k]) && variables.oldLabels.all(k, k in ["app.kubernetes.io/managed-by"] || k in variables.labels)
        && variables.annotations.all(k, k in ["meta.helm.sh/release-name","meta.helm.sh/release-namespace","helm-guard.io/adopted-by","helm-guard.io/adopted-from"] || k in variables.oldAnnotations && variables.annotations[k] == variables.oldAnnotations[k]) && variables.oldAnnotations.all(k, k in ["meta.helm.sh/release-name","meta.helm.sh/release-namespace","helm-guard.io/adopted-by","helm-guard.io/adopted-from"] || k in variables.annotations)
  validations:
    - expression: >-
        request.operation == 'UPDATE' && (!has(request.subResource) || request.subResource == '')
        && (variables.isCaSecret || variables.changesOnlyOwnership)
      message: helm-guard may change only Helm's records and ownership metadata
      reason: Forbidden
---
# Source: helm-guard/templates/confinement.yaml
# What the service account may change in its own installation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: helm-guard-installation
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE] }
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [helm-guard]
        operations: [UPDATE]
  matchConditions:
    - name: is-helm-guard
      expression: request.userInfo.username == 'system:serviceaccount:helm-guard:helm-guard'
  variables:
    - name: isConfiguration
      expression: request.resource.group == 'admissionregistration.k8s.io'
    - name: webhooks
      expression: "variables.isConfiguration ? dyn(object).webhooks : []"
    - name: before
      expression: "variables.isConfiguration ? dyn(oldObject).webhooks : []"
  validations:
    - message: helm-guard may write only its CA Secret in its own namespace
      reason: Forbidden
      expression: >-
        variables.isConfiguration
        || request.resource.resource == 'secrets' && request.name == 'helm-guard-ca' && dyn(object).type == 'kubernetes.io/tls'
    # Besides the fields that the next two checks cover, only the condition named needed-by-a-lock may change.
    - message: helm-guard may not add, remove or redefine a webhook
      reason: Forbidden
      expression: >-
        !variables.isConfiguration || size(variables.webhooks) == size(variables.before)
        && dyn(object.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || k in dyn(oldObject.metadata) && dyn(object.metadata)[k] == dyn(oldObject.metadata)[k]) && dyn(oldObject.metadata).all(k, k in ["managedFields","generation","resourceVersion"] || k in dyn(object.metadata))
        && variables.webhooks.all(w, variables.before.exists(o, o.name == w.name
        && w.all(k, k in ["clientConfig","rules","matchConditions"] || k in o && w[k] == o[k]) && o.all(k, k in ["clientConfig","rules","matchConditions"] || k in w)
        && w.matchConditions.filter(c, c.name != 'needed-by-a-lock' || w.failurePolicy != 'Ignore')
        == o.matchConditions.filter(c, c.name != 'needed-by-a-lock' || w.failurePolicy != 'Ignore')))
    - message: helm-guard may not send reviews to another server
      reason: Forbidden
      expression: >-
        variables.webhooks.all(w, has(w.clientConfig.service) && variables.before.exists(o, o.name == w.name
        && w.clientConfig.service.all(k, k in ["path"] || k in o.clientConfig.service && w.clientConfig.service[k] == o.clientConfig.service[k]) && o.clientConfig.service.all(k, k in ["path"] || k in w.clientConfig.service)))
    # The names are those in src/controllers/webhook-rules.ts. A fail-closed webhook must stay within its namespaces.
    - message: helm-guard may write only the rules that the chart leaves to it, for named groups and no subresource
      reason: Forbidden
      expression: >-
        variables.webhooks.all(w, !has(w.rules) || variables.before.exists(o, o.name == w.name && has(o.rules) && o.rules == w.rules)
        || w.name.matches('^(objects|objects-elsewhere|objects-strict|writes-strict|late-writes|extra-deletes|owner-changes|handover)[.]')
        && w.rules.all(r, !('*' in r.apiGroups) && !r.resources.exists(name, name.contains('/'))
        && (w.failurePolicy == 'Ignore' || r.scope == 'Namespaced')
        && (w.name != 'handover.helm-guard.io' || r.operations == ['UPDATE'])))
---
# Source: helm-guard/templates/confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: helm-guard
  validationActions: [Deny]
  matchResources:
    excludeResourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
---
# Source: helm-guard/templates/confinement.yaml
# The account may rewrite Helm's records. A write that adds or removes their label is still bound.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helm-guard-secrets
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: helm-guard
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE] }
    objectSelector:
      matchExpressions:
        - { key: owner, operator: NotIn, values: [helm] }
---
# Source: helm-guard/templates/confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: helm-guard-installation
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: helm-guard-installation
  validationActions: [Deny]
  # On the policy itself, this selector would be parsed again for every request to the API server.
  matchResources:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: "helm-guard" }
---
# Source: helm-guard/templates/validating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: helm-guard
  labels:
    app.kubernetes.io/name: helm-guard
    app.kubernetes.io/version: "0.2.0"
  annotations:
    helm-guard.io/namespace: "helm-guard"
    # AKS rewrites selectors without this.
    admissions.enforcer/disabled: "true"
webhooks:
  # The first write of an operation. Its manifest is compared with the cluster, which takes the longest.
  - name: records.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE], scope: Namespaced }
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
      - name: is-record
        expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')

  # The server adds a condition that leaves out routine writes: superseding a revision, and pruning a superseded one.
  - name: record-changes.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [UPDATE, DELETE], scope: Namespaced }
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
      - name: is-record
        expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')

  # Creates of hooks, and deletes. A hook has no label that a selector could match.
  - name: objects.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: NotIn, values: ["deny"] }
    objectSelector:
      matchExpressions:
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: creates-hook-or-deletes
        expression: >-
          request.operation == 'DELETE' ? (has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'
          || has(oldObject.metadata.annotations) && 'helm.sh/hook' in oldObject.metadata.annotations
          || has(oldObject.metadata.annotations) && 'helm-guard.io/adopted-by' in oldObject.metadata.annotations)
          : has(object.metadata) && has(object.metadata.annotations) && 'helm.sh/hook' in object.metadata.annotations
          && !(has(object.metadata.annotations) && 'meta.helm.sh/release-namespace' in object.metadata.annotations
          && object.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')

  # Pods have their own webhook so that it can skip a Job's Pods by label. A hook Job can carry that label too,
  # so the webhook above must not skip it.
  - name: pods.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE], scope: Namespaced }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: NotIn, values: ["deny"] }
    objectSelector:
      matchExpressions:
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
        - { key: batch.kubernetes.io/job-name, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: creates-hook-or-deletes
        expression: >-
          request.operation == 'DELETE' ? (has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'
          || has(oldObject.metadata.annotations) && 'helm.sh/hook' in oldObject.metadata.annotations
          || has(oldObject.metadata.annotations) && 'helm-guard.io/adopted-by' in oldObject.metadata.annotations)
          : has(object.metadata) && has(object.metadata.annotations) && 'helm.sh/hook' in object.metadata.annotations
          && !(has(object.metadata.annotations) && 'meta.helm.sh/release-namespace' in object.metadata.annotations
          && object.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')

  # The same for Namespaces, whatever their own labels say. A delete lists everything inside, so it takes longer.
  - name: namespaces.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, DELETE], scope: Cluster }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: creates-hook-or-deletes
        expression: >-
          request.operation == 'DELETE' ? (has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'
          || has(oldObject.metadata.annotations) && 'helm.sh/hook' in oldObject.metadata.annotations
          || has(oldObject.metadata.annotations) && 'helm-guard.io/adopted-by' in oldObject.metadata.annotations)
          : has(object.metadata) && has(object.metadata.annotations) && 'helm.sh/hook' in object.metadata.annotations
          && !(has(object.metadata.annotations) && 'meta.helm.sh/release-namespace' in object.metadata.annotations
          && object.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')

  # A guarded release may have objects in a namespace that is off, and a refused uninstall must not delete them.
  - name: objects-elsewhere.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: In, values: ["off"] }
    objectSelector:
      matchExpressions:
        - { key: app.kubernetes.io/managed-by, operator: In, values: [Helm] }
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: of-another-namespace
        expression: >-
          has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != request.namespace

  # It has rules only while a run that lost its lock may be alive. The server then adds a condition that names it.
  - name: late-writes.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: NotIn, values: ["deny"] }
    objectSelector:
      matchExpressions:
        - { key: app.kubernetes.io/managed-by, operator: In, values: [Helm] }
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: is-owned
        expression: >-
          has(object.metadata.annotations) && 'meta.helm.sh/release-namespace' in object.metadata.annotations
          && object.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'

  # It has rules only while a release needs them: for Leases in a chart, and for adopted objects that bear no mark.
  - name: extra-deletes.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    objectSelector:
      matchExpressions:
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: not-sent-by-another-webhook
        expression: >-
          request.resource.resource == 'leases' || !(has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'
          || has(oldObject.metadata.annotations) && 'helm.sh/hook' in oldObject.metadata.annotations
          || has(oldObject.metadata.annotations) && 'helm-guard.io/adopted-by' in oldObject.metadata.annotations)

  # A failure policy is per webhook, so on-outage=deny has three of its own.
  - name: records-strict.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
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
      - name: is-record
        expression: has(request.name) && request.name.startsWith('sh.helm.release.v1.')

  - name: objects-strict.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: In, values: ["deny"] }
    objectSelector:
      matchExpressions:
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: creates-hook-or-deletes
        expression: >-
          request.operation == 'DELETE' ? (has(oldObject.metadata.annotations) && 'meta.helm.sh/release-namespace' in oldObject.metadata.annotations
          && oldObject.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'
          || has(oldObject.metadata.annotations) && 'helm.sh/hook' in oldObject.metadata.annotations
          || has(oldObject.metadata.annotations) && 'helm-guard.io/adopted-by' in oldObject.metadata.annotations)
          : has(object.metadata) && has(object.metadata.annotations) && 'helm.sh/hook' in object.metadata.annotations
          && !(has(object.metadata.annotations) && 'meta.helm.sh/release-namespace' in object.metadata.annotations
          && object.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard')

  - name: writes-strict.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["helm-guard"] }
        - { key: helm-guard.io/mode, operator: NotIn, values: ["off"] }
        - { key: helm-guard.io/on-outage, operator: In, values: ["deny"] }
    objectSelector:
      matchExpressions:
        - { key: app.kubernetes.io/managed-by, operator: In, values: [Helm] }
        - { key: pod-template-hash, operator: DoesNotExist }
        - { key: controller-revision-hash, operator: DoesNotExist }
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
          && !(request.resource.resource in ['pods', 'replicasets', 'controllerrevisions', 'leases', 'endpointslices']
          && has((object != null ? object : oldObject).metadata.ownerReferences))
      - name: is-owned
        expression: >-
          has(object.metadata.annotations) && 'meta.helm.sh/release-namespace' in object.metadata.annotations
          && object.metadata.annotations['meta.helm.sh/release-namespace'] != 'helm-guard'

  - name: policy.helm-guard.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: { name: helm-guard, namespace: "helm-guard", port: 9443 }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: Cluster }
    matchConditions:
      - name: changes-policy
        expression: >-
          [object, oldObject].exists(a, a != null && ['labels', 'annotations'].exists(f, f in a.metadata
          && a.metadata[f].exists(k, k.startsWith('helm-guard.io/') && [object, oldObject].exists(b,
          b == null || !(f in b.metadata) || !(k in b.metadata[f]) || b.metadata[f][k] != a.metadata[f][k]))))
