{{- if .Values.gc.enable }}
{{- /* Here and not in values.yaml, which --reuse-values does not read: upstream has no such key. */}}
{{- $locked := dict "runAsNonRoot" true "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) }}
{{- $values := deepCopy .Values.gc }}
{{- $_ := set $values "securityContext" (mergeOverwrite $locked ($values.securityContext | default dict)) }}
{{- $part := dict "top" . "role" "gc" "kind" "Deployment" "values" $values "args" list }}
{{- $_ = set $part "spec" (dict "replicas" ($values.replicaCount | default 1 | int)) }}
{{- with $values.interval }}
{{- $_ = set $part "args" (list (print "-gc-interval=" .)) }}
{{- end }}

{{- include "node-feature-discovery.daemon" $part }}
{{- include "node-feature-discovery.grant" (list $part "ClusterRole" (.Files.Get "rbac/gc.yaml")) }}
{{- end }}
