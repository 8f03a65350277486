# Generated from the chart by `cargo xtask codegen`.
apiVersion: v1
kind: Namespace
metadata:
  name: node-feature-discovery
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "nfd-gc"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: gc
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "nfd"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "nfd-worker"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: worker
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "nfd-master-conf"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
data:
  nfd-master.conf: |
    {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "nfd-worker-conf"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: worker
data:
  nfd-worker.conf: |
    {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nfd-gc"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: gc
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, delete]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, delete]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturesets]
    verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nfd"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status] # extended resources
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces] # restrictions.nodeFeatureNamespaceSelector
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events] # faults of rules, and changes of hardware
    verbs: [create]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, watch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturerules, nodefeaturegroups]
    verbs: [get, list, watch] # get tells a deleted object from a CRD without a status
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturerules/status, nodefeaturegroups/status]
    verbs: [patch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturesets] # also after worker.compactFeatures is turned off, until all workers have followed
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nfd-gc"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: gc
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "nfd-gc"
subjects:
  - kind: ServiceAccount
    name: "nfd-gc"
    namespace: "node-feature-discovery"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nfd"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "nfd"
subjects:
  - kind: ServiceAccount
    name: "nfd"
    namespace: "node-feature-discovery"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nfd-master"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # RBAC cannot limit a create by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [nfd-master.nfd.kubernetes.io]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nfd-worker"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: worker
rules:
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [create, get, update, delete] # a change of owners counts as a delete
  - apiGroups: [""]
    resources: [pods] # to find its DaemonSet
    verbs: [get]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeaturesets] # to read back what it published before worker.compactFeatures was turned off
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "nfd-master"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "nfd-master"
subjects:
  - kind: ServiceAccount
    name: "nfd"
    namespace: "node-feature-discovery"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "nfd-worker"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: worker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "nfd-worker"
subjects:
  - kind: ServiceAccount
    name: "nfd-worker"
    namespace: "node-feature-discovery"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "nfd-worker"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: worker
spec:
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  selector:
    matchLabels:
      app.kubernetes.io/name: "node-feature-discovery"
      app.kubernetes.io/instance: "nfd"
      role: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: nfd
        app.kubernetes.io/name: node-feature-discovery
        role: worker
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: "nfd-worker"
      enableServiceLinks: false
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: worker
          image: "node-feature-discovery:v0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 1m
              memory: 12Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          command: [nfd-worker]
          args:
            - -owner-refs=pod,ds
            - -port=8080
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          ports:
            - containerPort: 8080
              name: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            failureThreshold: 10
            initialDelaySeconds: 5
          volumeMounts:
            - name: host-boot
              mountPath: /host-boot
              readOnly: true
            - name: host-os-release
              mountPath: /host-etc/os-release
              readOnly: true
            - name: host-sys
              mountPath: /host-sys
              readOnly: true
            - name: host-usr-lib
              mountPath: /host-usr/lib
              readOnly: true
            - name: host-lib
              mountPath: /host-lib
              readOnly: true
            - name: host-proc-swaps
              mountPath: /host-proc/swaps
              readOnly: true
            - name: features-d
              mountPath: /etc/kubernetes/node-feature-discovery/features.d/
              readOnly: true
            - name: nfd-worker-conf
              mountPath: /etc/kubernetes/node-feature-discovery
              readOnly: true
      volumes:
        - name: host-boot
          hostPath:
            path: /boot
        - name: host-os-release
          hostPath:
            path: /etc/os-release
        - name: host-sys
          hostPath:
            path: /sys
        - name: host-usr-lib
          hostPath:
            path: /usr/lib
        - name: host-lib
          hostPath:
            path: /lib
        - name: host-proc-swaps
          hostPath:
            path: /proc/swaps
        - name: features-d
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d/
        - name: nfd-worker-conf
          configMap:
            name: nfd-worker-conf
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "nfd-gc"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: gc
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "node-feature-discovery"
      app.kubernetes.io/instance: "nfd"
      role: gc
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: nfd
        app.kubernetes.io/name: node-feature-discovery
        role: gc
    spec:
      serviceAccountName: "nfd-gc"
      enableServiceLinks: false
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: gc
          image: "node-feature-discovery:v0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 1m
              memory: 16Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          command: [nfd-gc]
          args:
            - -gc-interval=1h
            - -port=8080
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - containerPort: 8080
              name: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            initialDelaySeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "nfd-master"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: master
spec:
  replicas: 1
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/name: "node-feature-discovery"
      app.kubernetes.io/instance: "nfd"
      role: master
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: nfd
        app.kubernetes.io/name: node-feature-discovery
        role: master
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: "nfd"
      enableServiceLinks: false
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: In
                values:
                - ""
            weight: 1
      dnsPolicy: ClusterFirstWithHostNet
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Equal
        value: ""
      containers:
        - name: master
          image: "node-feature-discovery:v0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 4Gi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          command: [nfd-master]
          args:
            - -enable-leader-election
            - -port=8080
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - containerPort: 8080
              name: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            failureThreshold: 10
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            failureThreshold: 30
          volumeMounts:
            - name: nfd-master-conf
              mountPath: /etc/kubernetes/node-feature-discovery
              readOnly: true
      volumes:
        - name: nfd-master-conf
          configMap:
            name: nfd-master-conf
