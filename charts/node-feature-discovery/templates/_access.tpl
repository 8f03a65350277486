{{- define "node-feature-discovery.serviceAccount" }}
{{- if .values.serviceAccount.create }}
{{- $name := include "node-feature-discovery.account" . }}
{{- include "node-feature-discovery.object" (list . "v1" "ServiceAccount" $name (pick .values.serviceAccount "annotations")) }}
{{- end }}
{{- end }}

{{/* A role and its binding. Takes a list: the part, Role or ClusterRole, and the rules as YAML. */}}
{{- define "node-feature-discovery.grant" }}
{{- $part := index . 0 }}
{{- $kind := index . 1 }}
{{- $name := include (eq $kind "Role" | ternary "node-feature-discovery.partName" "node-feature-discovery.identity") $part }}
{{- if $part.values.rbac.create }}
{{- include "node-feature-discovery.object" (list $part "rbac.authorization.k8s.io/v1" $kind $name) }}
rules: {{- index . 2 | trim | nindent 2 }}
{{- include "node-feature-discovery.object" (list $part "rbac.authorization.k8s.io/v1" (print $kind "Binding") $name) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "node-feature-discovery.account" $part | quote }}
    namespace: {{ include "node-feature-discovery.namespace" $part.top | quote }}
{{- end }}
{{- end }}
