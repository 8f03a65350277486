# Generated from the chart by `cargo xtask codegen`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "nfd-prune"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: prune
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nfd-prune"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: prune
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nfd-prune"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: prune
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "nfd-prune"
subjects:
  - kind: ServiceAccount
    name: "nfd-prune"
    namespace: "node-feature-discovery"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: "nfd-prune"
  namespace: "node-feature-discovery"
  labels:
    app.kubernetes.io/instance: nfd
    app.kubernetes.io/name: node-feature-discovery
    app.kubernetes.io/version: v0.1.0
    role: prune
spec:
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "node-feature-discovery"
        app.kubernetes.io/instance: "nfd"
        role: prune
    spec:
      restartPolicy: Never
      serviceAccountName: "nfd-prune"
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
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 300
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 300
      - operator: Exists
      containers:
        - name: nfd-master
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
            - -prune
