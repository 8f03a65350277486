{{- $rules := (.Values.prometheus).rules | default dict }}
{{- if $rules.enable }}
{{- if not (or .Values.prometheus.enable $rules.selector) }}
{{- fail "prometheus.rules.enable needs prometheus.enable, or a prometheus.rules.selector for series that are scraped in another way." }}
{{- end }}
{{- $name := include "node-feature-discovery.fullname" . }}
{{- /* The operator names a PodMonitor's job after it. */}}
{{- $selector := $rules.selector | default (printf "job=\"%s/%s\"" .Release.Namespace $name) }}
{{- $labels := merge dict ($rules.alertLabels | default dict) (dict "namespace" (include "node-feature-discovery.namespace" .)) }}

{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $hasOurMaster := and .Values.master.enable (not (include "node-feature-discovery.upstreamImage" .)) }}
{{- $names := list }}
{{- $alerts := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- $isMoot := and (not $hasOurMaster) (contains "nfd_master_" .expr) }}
{{- if not (or $isMoot (has .alert ($rules.disabled | default list))) }}
{{- $_ := set . "expr" (replace "job=\"nfd\"" $selector .expr) }}
{{- $_ = set . "labels" (merge dict $labels .labels) }}
{{- $alerts = append $alerts . }}
{{- end }}
{{- end }}
{{- range $rules.disabled }}
{{- if not (has . $names) }}
{{- fail (printf "prometheus.rules.disabled names %q, but the alerts are %s." . (join ", " $names)) }}
{{- end }}
{{- end }}

{{- $metadata := dict "labels" ($rules.labels | default .Values.prometheus.labels) "namespace" .Release.Namespace }}
{{- include "node-feature-discovery.object" (list (dict "top" .) "monitoring.coreos.com/v1" "PrometheusRule" $name $metadata) }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $alerts | nindent 8 }}
{{- end }}
