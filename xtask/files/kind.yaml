kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
kubeadmConfigPatches:
  # Nothing in the suite resolves a name.
  - |
    kind: InitConfiguration
    skipPhases: [preflight, addon/coredns]
  # A Guaranteed pod gets a CPU of its own, an edited ConfigMap reaches its pods in seconds, and
  # the probes' results can be read on the node.
  - |
    kind: KubeletConfiguration
    cpuManagerPolicy: static
    kubeReserved: {cpu: 100m}
    syncFrequency: 20s
    readOnlyPort: 10255
