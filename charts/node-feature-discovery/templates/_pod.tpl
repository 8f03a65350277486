{{/* The key of the start-up taint, or nothing. Our pods tolerate it in whichever place it is set. */}}
{{- define "node-feature-discovery.startupTaint" }}
{{- $configured := (.Values.master.config).startupTaint | default "" }}
{{- $key := .Values.startupTaint | default $configured }}
{{- if and $configured (ne $key $configured) }}
{{- fail (printf "startupTaint is %q, but master.config.startupTaint is %q. Set only the first." $key $configured) }}
{{- end }}
{{- if and $key .Values.master.enable (include "node-feature-discovery.upstreamImage" .) }}
{{- fail "startupTaint needs this chart's own image: upstream's master would never lift the taint." }}
{{- end }}
{{- $key }}
{{- end }}

{{/* Who a part's pods are, and where they run. */}}
{{- define "node-feature-discovery.podFields" }}
{{- $all := .top.Values }}
{{- $pod := pick .values "affinity" "dnsPolicy" "hostNetwork" "nodeSelector" "tolerations" }}
{{- $_ := set $pod "securityContext" .values.podSecurityContext }}
{{- $_ = set $pod "priorityClassName" (.values.priorityClassName | default $all.priorityClassName) }}
{{- $_ = set $pod "imagePullSecrets" ($all.imagePullSecrets | default ($all.global).imagePullSecrets) }}
{{- with include "node-feature-discovery.startupTaint" .top }}
{{- $_ = set $pod "tolerations" (append ($pod.tolerations | default list) (dict "key" . "operator" "Exists")) }}
{{- end }}
{{- if .tolerateAll }}
{{- /* Eviction goes by the first toleration that matches, so a pod still leaves a dead node. */}}
{{- $tolerations := $pod.tolerations | default list }}
{{- range list "not-ready" "unreachable" }}
{{- $tolerations = append $tolerations (dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 300) }}
{{- end }}
{{- $_ = set $pod "tolerations" (append $tolerations (dict "operator" "Exists")) }}
{{- end -}}
serviceAccountName: {{ include "node-feature-discovery.account" . | quote }}
enableServiceLinks: false
{{- if kindIs "bool" .values.hostUsers }}
hostUsers: {{ .values.hostUsers }}
{{- end }}
{{- range $field, $value := $pod }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "node-feature-discovery.containerFields" -}}
image: {{ include "node-feature-discovery.image" .top | quote }}
imagePullPolicy: {{ .top.Values.image.pullPolicy }}
resources: {{- .values.resources | default dict | toYaml | nindent 2 }}
securityContext: {{- .values.securityContext | default dict | toYaml | nindent 2 }}
{{- end }}

{{- define "node-feature-discovery.probes" }}
{{- $paths := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
{{- if include "node-feature-discovery.upstreamImage" .top }}
{{- $_ := set $paths "readinessProbe" "/healthz" }}
{{- end }}
{{- if or (eq .role "master") .values.startupProbe }}
{{- $_ := set $paths "startupProbe" "/healthz" }}
{{- end }}
{{- range $probe, $path := $paths }}
{{- $given := get $.values $probe | default dict }}
{{ $probe }}:
  httpGet:
    path: {{ $given.path | default $path }}
    port: http
  {{- range $field, $value := pick $given "initialDelaySeconds" "periodSeconds" "timeoutSeconds" "failureThreshold" "successThreshold" }}
  {{- /* The API server allows a successThreshold above 1 only for readiness. */}}
  {{- if and $value (or (ne $field "successThreshold") (eq $probe "readinessProbe")) }}
  {{ $field }}: {{ int $value }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
A YAML list of mounts from the host. Takes a list of rows: volume name, mount path, and host path,
which turns the mount off if it is empty or false.
*/}}
{{- define "node-feature-discovery.hostMounts" }}
{{- range . }}
{{- if index . 2 }}
- name: {{ index . 0 }}
  mountPath: {{ index . 1 }}
  source: {hostPath: {path: {{ index . 2 | quote }}}}
{{- end }}
{{- end }}
{{- end }}

{{/* Adds the certificate for gRPC to a part's arguments and mounts. */}}
{{- define "node-feature-discovery.addTls" }}
{{- if .top.Values.grpc.tls.enable }}
{{- $folder := "/etc/kubernetes/node-feature-discovery-certs" }}
{{- $flags := list (print "-ca-file=" $folder "/ca.crt") (print "-cert-file=" $folder "/tls.crt") (print "-key-file=" $folder "/tls.key") }}
{{- $source := dict "secret" (dict "secretName" (print (include "node-feature-discovery.partName" .) "-cert")) }}
{{- $_ := set . "args" (concat .args $flags) }}
{{- $_ = set . "mounts" (append (.mounts | default list) (dict "name" "certificate" "mountPath" $folder "source" $source)) }}
{{- end }}
{{- end }}
