{{- if .Values.topologyUpdater.enable }}
{{- $values := .Values.topologyUpdater }}
{{- $part := dict "top" . "role" "topology-updater" "kind" "DaemonSet" "values" $values "fields" (dict "NODE_ADDRESS" "status.hostIP") }}
{{- /* A kubelet makes its socket anew at each start, so a mount of the file alone would go stale. */}}
{{- $socket := $values.kubeletPodResourcesSockPath | default "/var/lib/kubelet/pod-resources/kubelet.sock" }}
{{- $socketFolder := "/host-var/lib/kubelet-podresources" }}
{{- $kubeletConfig := "/host-var/kubelet-config" }}

{{- $args := list
  (print "-podresources-socket=" $socketFolder "/" (base $socket))
  (print "-sleep-interval=" ($values.updateInterval | default "3s"))
  (print "-watch-namespace=" ($values.watchNamespace | default "*"))
  (and (not $values.podSetFingerprint) "-pods-fingerprint=false")
  (and $values.kubeletConfigPath (print "-kubelet-config-uri=file://" $kubeletConfig))
  (and (not $values.kubeletStateDir) "-kubelet-state-dir=")
}}
{{- $_ := set $part "args" (compact $args) }}

{{- $mounts := list
  (list "host-sys" "/host-sys" (dig "sys" "/sys" ($values.hostMounts | default dict)))
  (list "kubelet-config" $kubeletConfig $values.kubeletConfigPath)
  (list "kubelet-podresources-sock" $socketFolder (dir $socket))
  (list "kubelet-state-files" "/host-var/lib/kubelet" $values.kubeletStateDir)
}}
{{- $_ = set $part "mounts" (include "node-feature-discovery.hostMounts" $mounts | fromYamlArray) }}
{{- if not $values.kubeletConfigPath }}
{{- /* It asks the kubelet for its config. */}}
{{- $_ = set $part "egress" (list (dict "ports" (list (dict "port" 10250 "protocol" "TCP")))) }}
{{- end }}

{{- include "node-feature-discovery.daemon" $part }}
{{- include "node-feature-discovery.grant" (list $part "ClusterRole" (.Files.Get "rbac/topology-updater.yaml")) }}
{{- if $values.createCRDs }}
---
{{ .Files.Get "files/noderesourcetopologies.yaml" }}
{{- end }}
{{- end }}
