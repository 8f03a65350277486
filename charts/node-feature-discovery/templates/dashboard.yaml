{{- $dashboard := (.Values.prometheus).dashboard | default dict }}
{{- if $dashboard.enable }}
{{- $name := print (include "node-feature-discovery.fullname" .) "-dashboard" }}
{{- $labels := $dashboard.labels | default (dict "grafana_dashboard" "1") }}
{{- $metadata := dict "labels" $labels "annotations" $dashboard.annotations "namespace" ($dashboard.namespace | default .Release.Namespace) }}
{{- include "node-feature-discovery.object" (list (dict "top" .) "v1" "ConfigMap" $name $metadata) }}
data:
  node-feature-discovery.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
