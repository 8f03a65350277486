kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
cgroupDriver: systemd
resolvConf: ""
# Nothing is there, but without it every pod gets a warning at every sync.
clusterDNS: [10.0.0.10]
# The suite's needs, as in kind.yaml.
cpuManagerPolicy: static
kubeReserved: {cpu: 100m}
syncFrequency: 20s
readOnlyPort: 10255
