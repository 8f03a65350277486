# A values file for upstream's v0.19 chart works here as it is. Keys marked (new) are not in that chart.

image:
  # Where you pushed the image. A released chart names the released image.
  repository: node-feature-discovery
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Each as `name: SECRET`. If there is none, those of `global` are used.
imagePullSecrets: []
global:
  imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
priorityClassName: ""
# For master and worker, such as `NodeFeatureGroupAPI: true`.
featureGates: {}
# (new) The key of a taint that kubelets register with. The master lifts it once a node has its labels,
# and all pods of this chart tolerate it, with any effect.
startupTaint: ""
# After `helm uninstall`, a job removes from the nodes all that the master put there.
postDeleteCleanup: true
# Has no effect: a pod's checksum/config always covers its config alone.
checksumValuesOnly: false

# Beside the keys shown, each of master, worker, gc and topologyUpdater takes:
#   extraArgs, extraEnvs                      added to its container
#   labels, annotations                       of its pods
#   deploymentAnnotations or daemonsetAnnotations, revisionHistoryLimit
#   podSecurityContext, initContainers, nodeSelector, affinity, tolerations,
#   priorityClassName, hostNetwork, hostUsers as in a pod's spec
#   serviceAccount.name, serviceAccount.annotations
# A probe takes initialDelaySeconds, periodSeconds, timeoutSeconds, failureThreshold and (new) a path.
# A readinessProbe also takes successThreshold.
#
# Requests follow the measurements in docs/performance.md. Memory is a program's resident size with
# some room. CPU is near its average, since each is idle most of the time; there is no CPU limit to
# slow a burst. The memory limits are upstream's, so that no request in an existing values file
# exceeds them.

master:
  enable: true
  # The content of nfd-master.conf.
  config:
  # One replica leads, and the others stand by.
  replicaCount: 1
  # Each of these sets the flag of the same name.
  instance:
  enableTaints: false
  extraLabelNs: []
  denyLabelNs: []
  resyncPeriod:
  nfdApiParallelism:
  # (new) Whether the master and the prune job tolerate every taint, so that no rule can lock them out.
  # Empty means that the job does, and the master does if it may write taints. The price is
  # that they may be placed on a node that is cordoned or down.
  tolerateAllTaints:
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Equal, value: "", effect: NoSchedule}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: In, values: [""]}
  # Enough for the largest cluster whose nodes are of a few kinds. Memory grows with the number of
  # distinct kernels and machines, so raise it where hundreds of nodes are each one of a kind.
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 4Gi}
  # Of /healthz, /readyz and /metrics.
  port: 8080
  startupProbe: {failureThreshold: 30}
  readinessProbe: {failureThreshold: 10}
  dnsPolicy: ClusterFirstWithHostNet
  securityContext: &unprivileged
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  serviceAccount: {create: true}
  rbac: {create: true}
  # The other keys are those of its spec. `maxUnavailable` replaces `minAvailable`.
  podDisruptionBudget: &budget
    enable: false
    minAvailable: 1
    unhealthyPodEvictionPolicy: AlwaysAllow
  # Lets it reach DNS and the API server, and be probed and scraped.
  networkPolicy: &network
    enabled: false
    egress:
      - ports:
          - {port: 80, protocol: TCP}
          - {port: 443, protocol: TCP}
          - {port: 53, protocol: TCP}
          - {port: 53, protocol: UDP}
          - {port: 6443, protocol: TCP}
    ingress:
      - ports:
          - {port: http, protocol: TCP}

worker:
  enable: true
  # The content of nfd-worker.conf.
  config:
  # What owns a NodeFeature: any of pod, ds and node.
  ownerRefs: [pod, ds]
  # (new) Moves a mount to another path of the host, or with "" or false turns it off. The defaults:
  #   boot: /boot
  #   osRelease: /etc/os-release
  #   sys: /sys
  #   usrLib: /usr/lib
  #   lib: /lib
  #   procSwaps: /proc/swaps
  #   usrSrc: /usr/src, if mountUsrSrc is set
  #   featuresD: /etc/kubernetes/node-feature-discovery/features.d/
  hostMounts: {}
  # Some distributions keep the kernel's config only in /usr/src.
  mountUsrSrc: false
  # (new) Stores each large feature set once for the whole fleet, which spares the API server. Programs
  # other than ours then miss those sets in a NodeFeature. See docs/compact-features.md.
  compactFeatures: false
  # (new) Lets a worker write only its own node's NodeFeature, and remove no shared set. It needs
  # Kubernetes 1.30, and a service account that nfd-gc does not share.
  admissionPolicy: {enable: false}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  # It wakes once a minute, so this is the least CPU that can be requested.
  resources:
    requests: {cpu: 1m, memory: 12Mi}
    limits: {memory: 512Mi}
  port: 8080
  livenessProbe: {initialDelaySeconds: 10}
  readinessProbe: {initialDelaySeconds: 5, failureThreshold: 10}
  dnsPolicy: ClusterFirstWithHostNet
  securityContext: *unprivileged
  serviceAccount: {create: true}
  rbac: {create: true}
  networkPolicy: *network

# Deletes the objects of nodes that are gone.
gc:
  enable: true
  replicaCount: 1
  interval: 1h
  # Not measured: it holds only names, and is the same executable as the topology updater.
  resources:
    requests: {cpu: 1m, memory: 16Mi}
    limits: {memory: 1Gi}
  port: 8080
  livenessProbe: {initialDelaySeconds: 10}
  readinessProbe: {initialDelaySeconds: 5}
  dnsPolicy: ClusterFirstWithHostNet
  # (new) Changes to its security context, which starts as the worker's default.
  securityContext: {}
  serviceAccount: {create: true}
  rbac: {create: true}
  podDisruptionBudget: *budget
  networkPolicy: *network

# Publishes each node's NUMA zones for topology-aware schedulers.
topologyUpdater:
  enable: false
  # Installs the NodeResourceTopology CRD, which a scheduler plugin may have brought already.
  createCRDs: false
  # The content of nfd-topology-updater.conf.
  config:
  updateInterval: 60s
  watchNamespace: "*"
  podSetFingerprint: true
  # Paths on the host. With no config path it asks the kubelet; with no state folder it only polls.
  kubeletConfigPath:
  kubeletStateDir: /var/lib/kubelet
  # Empty means /var/lib/kubelet/pod-resources/kubelet.sock. Its folder is mounted, so name the socket
  # itself, and not a link to it.
  kubeletPodResourcesSockPath:
  # (new) As the worker's, with `sys` alone.
  hostMounts: {}
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 60Mi}
  port: 8080
  livenessProbe: {initialDelaySeconds: 10}
  readinessProbe: {initialDelaySeconds: 5, failureThreshold: 10}
  dnsPolicy: ClusterFirstWithHostNet
  # Only root may open the kubelet's socket.
  securityContext:
    runAsUser: 0
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  serviceAccount: {create: true}
  rbac: {create: true}
  networkPolicy: *network

prometheus:
  # A PodMonitor for the Prometheus operator.
  enable: false
  scrapeInterval: 10s
  labels: {}
  # (new) A PrometheusRule with the alerts of files/alerts.yaml.
  rules:
    enable: false
    # Of the object. Empty means those of the PodMonitor.
    labels: {}
    # Added to each alert, or put in the place of its `severity` or `namespace`.
    alertLabels: {}
    # The names of alerts to leave out.
    disabled: []
    # Matchers for this release's series, such as `job="nfd"`. Empty means those of the PodMonitor.
    selector: ""
  # (new) A ConfigMap with files/dashboard.json, for Grafana's sidecar to find.
  dashboard:
    enable: false
    # Empty means `grafana_dashboard: "1"`.
    labels: {}
    annotations: {}
    # Empty means the release's.
    namespace: ""

# (new) `helm test` runs a pod on a node that has this label, and reads this feature of that node.
test:
  enable: true
  # Empty means feature.node.kubernetes.io/kernel-version.major.
  nodeLabel: ""
  # Empty means kernel.version.
  feature: ""

# (new) Has the master serve gRPC beside the NodeFeature API, for workers of upstream v0.12 to v0.16.
grpc:
  enable: false
  # Has this chart's own workers use it too.
  workers: false
  # Of the master's container, and of the Service RELEASE-master.
  port: 8082
  servicePort: 8080
  tls:
    # Mutual TLS, from the Secrets RELEASE-master-cert and RELEASE-worker-cert, which hold
    # ca.crt, tls.crt and tls.key. Without it, any pod can label any node.
    enable: true
    # Has cert-manager fill those Secrets.
    certManager: true
    # The issuer, as `kind` and `name`. Empty means a new certificate authority.
    issuerRef: {}
