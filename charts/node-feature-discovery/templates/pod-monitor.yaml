{{- if .Values.prometheus.enable }}
{{- $all := dict "top" . }}
{{- $name := include "node-feature-discovery.fullname" . }}
{{- /* namespaceOverride does not move it, as upstream's does not: Prometheus may look only there. */}}
{{- $metadata := dict "labels" .Values.prometheus.labels "namespace" .Release.Namespace }}
{{- include "node-feature-discovery.object" (list $all "monitoring.coreos.com/v1" "PodMonitor" $name $metadata) }}
spec:
  namespaceSelector:
    matchNames: [{{ include "node-feature-discovery.namespace" . | quote }}]
  selector:
    matchLabels: {{- include "node-feature-discovery.selector" $all | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      scheme: http
      path: /metrics
      interval: {{ .Values.prometheus.scrapeInterval }}
      honorLabels: true
{{- end }}
