{{/*
Names and selectors are those of a release of upstream's chart, so that one upgrades in place.

The templates in these files take either the chart's context, or a "part": a dict that describes
one program.
  top     the chart's context
  role    master, worker, gc, topology-updater, prune or test
  values  its section of the values
*/}}

{{- define "node-feature-discovery.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "node-feature-discovery.fullname" -}}
{{- $app := .Values.nameOverride | default .Chart.Name }}
{{- $joined := contains $app .Release.Name | ternary .Release.Name (print .Release.Name "-" $app) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "node-feature-discovery.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{/* The name of a part's workload. */}}
{{- define "node-feature-discovery.partName" -}}
{{ include "node-feature-discovery.fullname" .top }}-{{ .role }}
{{- end }}

{{/* The name of a part's ClusterRole, and by default of its account. The master's has no suffix. */}}
{{- define "node-feature-discovery.identity" -}}
{{ include "node-feature-discovery.partName" . | trimSuffix "-master" }}
{{- end }}

{{- define "node-feature-discovery.account" -}}
{{- $account := .values.serviceAccount }}
{{- $account.name | default ($account.create | ternary (include "node-feature-discovery.identity" .) "default") }}
{{- end }}

{{/* Selects a part's pods, or without a role all pods of the release. */}}
{{- define "node-feature-discovery.selector" -}}
app.kubernetes.io/name: {{ include "node-feature-discovery.name" .top | quote }}
app.kubernetes.io/instance: {{ .top.Release.Name | quote }}
{{- with .role }}
role: {{ . }}
{{- end }}
{{- end }}

{{/*
Starts an object. Takes a list: the part, API version, kind, name, and optionally more metadata.
*/}}
{{- define "node-feature-discovery.object" }}
{{- $part := index . 0 }}
{{- $kind := index . 2 }}
{{- $more := slice . 4 | first | default dict }}
{{- $chart := $part.top.Chart }}
{{- $labels := include "node-feature-discovery.selector" $part | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/version" $chart.AppVersion }}
{{- $_ = set $labels "app.kubernetes.io/managed-by" $part.top.Release.Service }}
{{- $_ = set $labels "helm.sh/chart" (print $chart.Name "-" $chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-") }}
---
apiVersion: {{ index . 1 }}
kind: {{ $kind }}
metadata:
  name: {{ index . 3 | quote }}
  {{- if not (regexMatch "^(Cluster|Validating)" $kind) }}
  namespace: {{ $more.namespace | default (include "node-feature-discovery.namespace" $part.top) | quote }}
  {{- end }}
  labels: {{- merge dict ($more.labels | default dict) $labels | toYaml | nindent 4 }}
  {{- with $more.annotations | default $part.hook }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Not empty if the image comes from one of upstream's repositories. */}}
{{- define "node-feature-discovery.upstreamImage" -}}
{{ regexFind "(k8s\\.io/nfd|k8s\\.gcr\\.io/nfd|k8s-staging-nfd)/node-feature-discovery$" .Values.image.repository }}
{{- end }}

{{- define "node-feature-discovery.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion | toString }}
{{- if and (include "node-feature-discovery.upstreamImage" .) (eq $tag .Chart.AppVersion) }}
{{- fail (printf "image.repository is upstream's (%s), which does not have this chart's version (%s). This is what --reuse-values gives: use --reset-then-reuse-values, or set image.repository." .Values.image.repository $tag) }}
{{- end }}
{{- .Values.image.repository }}:{{ $tag }}
{{- end }}

{{/* The feature gates, as a YAML list of arguments. */}}
{{- define "node-feature-discovery.gates" }}
{{- range $gate, $on := .Values.featureGates }}
{{- if and (eq $gate "NodeFeatureAPI") (eq (toString $on) "false") }}
{{- fail "featureGates.NodeFeatureAPI cannot be false here: set grpc.enable and grpc.workers instead." }}
{{- end }}
- -feature-gates={{ $gate }}={{ $on }}
{{- end }}
{{- end }}

{{/* Not empty if workers are to publish the compact form, by the chart's value or by their config. */}}
{{- define "node-feature-discovery.compact" -}}
{{ if or .Values.worker.compactFeatures ((.Values.worker.config).core).compactFeatures }}true{{ end }}
{{- end }}

{{/* Not empty if there is something for `helm test` to check, and an image that can. */}}
{{- define "node-feature-discovery.hasTest" -}}
{{- $isWanted := ne (toString (.Values.test).enable) "false" }}
{{- $mayGrant := and .Values.worker.rbac.create .Values.worker.serviceAccount.create }}
{{- if and $isWanted $mayGrant .Values.master.enable .Values.worker.enable (not (include "node-feature-discovery.upstreamImage" .)) }}true{{ end }}
{{- end }}
