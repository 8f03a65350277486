{{/*
All objects of a long-running program but its roles. Its part also has:
  kind    Deployment or DaemonSet
  spec    fields of the workload's spec
  args    its arguments, before -port and extraArgs
  fields  variables, each with the field of the pod that it holds
  mounts  each with a name, a mountPath and a source, which is the rest of the volume
  ports   ports beside http
  egress, ingress  rules for its network policy, beside those in the values
*/}}
{{- define "node-feature-discovery.daemon" }}
{{- $name := include "node-feature-discovery.partName" . }}
{{- $selector := include "node-feature-discovery.selector" . }}
{{- $values := .values }}
{{- $mounts := .mounts | default list }}
{{- $annotations := merge dict ($values.annotations | default dict) }}

{{- include "node-feature-discovery.serviceAccount" . }}

{{- if ne .role "gc" }}
{{- $config := toYaml ($values.config | default dict) }}
{{- $_ := set $annotations "checksum/config" (sha256sum $config) }}
{{- $source := dict "configMap" (dict "name" (print $name "-conf")) }}
{{- $mounts = append $mounts (dict "name" (print "nfd-" .role "-conf") "mountPath" "/etc/kubernetes/node-feature-discovery" "source" $source) }}
{{- include "node-feature-discovery.object" (list . "v1" "ConfigMap" (print $name "-conf")) }}
data:
  nfd-{{ .role }}.conf: | {{- $config | nindent 4 }}
{{- end }}

{{- $own := eq .kind "Deployment" | ternary $values.deploymentAnnotations $values.daemonsetAnnotations }}
{{- include "node-feature-discovery.object" (list . "apps/v1" .kind $name (dict "annotations" $own)) }}
spec:
  {{- range $field, $value := merge (pick $values "revisionHistoryLimit") (.spec | default dict) }}
  {{- if not (kindIs "invalid" $value) }}
  {{- dict $field $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) ($values.labels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "node-feature-discovery.podFields" . | nindent 6 }}
      {{- with $values.initContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ .role }}
          {{- include "node-feature-discovery.containerFields" . | nindent 10 }}
          {{- $port := $values.port | default 8080 | int }}
          command: [nfd-{{ .role }}]
          args: {{- concat .args (list (print "-port=" $port)) ($values.extraArgs | default list) | toYaml | nindent 12 }}
          env:
            {{- range $variable, $field := merge (dict "NODE_NAME" "spec.nodeName") (.fields | default dict) }}
            - name: {{ $variable }}
              valueFrom:
                fieldRef:
                  fieldPath: {{ $field }}
            {{- end }}
            {{- with $values.extraEnvs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports: {{- prepend (.ports | default list) (dict "name" "http" "containerPort" $port) | toYaml | nindent 12 }}
          {{- include "node-feature-discovery.probes" . | trim | nindent 10 }}
      {{- with $mounts }}
          volumeMounts:
            {{- range . }}
            - name: {{ .name }}
              mountPath: {{ .mountPath }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range . }}
        - name: {{ .name }}
          {{- toYaml .source | nindent 10 }}
        {{- end }}
      {{- end }}

{{- if ($values.podDisruptionBudget).enable }}
{{- $budget := omit $values.podDisruptionBudget "enable" }}
{{- if hasKey $budget "maxUnavailable" }}
{{- $budget = omit $budget "minAvailable" }}
{{- end }}
{{- include "node-feature-discovery.object" (list . "policy/v1" "PodDisruptionBudget" $name) }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  {{- toYaml $budget | nindent 2 }}
{{- end }}

{{- if ($values.networkPolicy).enabled }}
{{- include "node-feature-discovery.object" (list . "networking.k8s.io/v1" "NetworkPolicy" (print $name "-network-policy")) }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  policyTypes: [Egress, Ingress]
  egress: {{- concat ($values.networkPolicy.egress | default list) (.egress | default list) | toYaml | nindent 4 }}
  ingress: {{- concat ($values.networkPolicy.ingress | default list) (.ingress | default list) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
