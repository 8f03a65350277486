{{- if .Values.worker.enable }}
{{- $values := deepCopy .Values.worker }}
{{- $owners := $values.ownerRefs | default list }}
{{- $part := dict "top" . "role" "worker" "kind" "DaemonSet" "values" $values "spec" (pick $values "updateStrategy") }}
{{- $_ := set $part "fields" (dict "POD_NAME" "metadata.name" "POD_UID" "metadata.uid") }}
{{- $_ = set $part "args" (append (include "node-feature-discovery.gates" . | fromYamlArray) (print "-owner-refs=" (join "," $owners))) }}

{{- /* The defaults are here and not in values.yaml, which --reuse-values does not read. */}}
{{- $moved := $values.hostMounts | default dict }}
{{- $featureFiles := "/etc/kubernetes/node-feature-discovery/features.d/" }}
{{- $mounts := list
  (list "host-boot" "/host-boot" (dig "boot" "/boot" $moved))
  (list "host-os-release" "/host-etc/os-release" (dig "osRelease" "/etc/os-release" $moved))
  (list "host-sys" "/host-sys" (dig "sys" "/sys" $moved))
  (list "host-usr-lib" "/host-usr/lib" (dig "usrLib" "/usr/lib" $moved))
  (list "host-lib" "/host-lib" (dig "lib" "/lib" $moved))
  (list "host-proc-swaps" "/host-proc/swaps" (dig "procSwaps" "/proc/swaps" $moved))
  (list "host-usr-src" "/host-usr/src" (dig "usrSrc" (and $values.mountUsrSrc "/usr/src") $moved))
  (list "features-d" $featureFiles (dig "featuresD" $featureFiles $moved))
}}
{{- $_ = set $part "mounts" (include "node-feature-discovery.hostMounts" $mounts | fromYamlArray) }}

{{- if and (.Values.grpc).enable .Values.grpc.workers }}
{{- $server := print (include "node-feature-discovery.fullname" .) "-master:" (int .Values.grpc.servicePort) }}
{{- $_ = set $part "args" (concat $part.args (list "-enable-nodefeature-api=false" (print "-server=" $server) (print "-metrics=" ($values.port | default 8080 | int)))) }}
{{- $_ = set $part "egress" (list (dict "ports" (list (dict "port" (int .Values.grpc.port) "protocol" "TCP")))) }}
{{- include "node-feature-discovery.addTls" $part }}
{{- end }}

{{- $rules := .Files.Get "rbac/worker.yaml" }}
{{- if include "node-feature-discovery.compact" . }}
{{- $rules = print $rules (.Files.Get "rbac/worker-compact.yaml") }}
{{- $_ = set $values "config" (mergeOverwrite ($values.config | default dict) (dict "core" (dict "compactFeatures" true))) }}
{{- end }}

{{- include "node-feature-discovery.daemon" $part }}
{{- include "node-feature-discovery.grant" (list $part "Role" $rules) }}
{{- if has "node" $owners }}
{{- include "node-feature-discovery.grant" (list $part "ClusterRole" (.Files.Get "rbac/worker-node.yaml")) }}
{{- end }}
{{- end }}
