{{- if include "node-feature-discovery.hasTest" . }}
{{- /* The defaults are here and not in values.yaml, which --reuse-values does not read. */}}
{{- $test := .Values.test | default dict }}
{{- $label := $test.nodeLabel | default "feature.node.kubernetes.io/kernel-version.major" }}
{{- $feature := $test.feature | default "kernel.version" }}

{{- /* It runs where a worker does, and is scheduled only once a master has labelled such a node. */}}
{{- $values := pick .Values.worker "dnsPolicy" "hostNetwork" "nodeSelector" "podSecurityContext" "priorityClassName" "resources" "securityContext" "tolerations" }}
{{- $term := dict "matchExpressions" (list (dict "key" $label "operator" "Exists")) }}
{{- $_ := set $values "affinity" (dict "nodeAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" (list $term)))) }}
{{- $values = merge (dict "serviceAccount" (dict "create" true) "rbac" (dict "create" true)) $values }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $part := dict "top" . "role" "test" "values" $values "hook" $hook }}

{{- include "node-feature-discovery.serviceAccount" $part }}
{{- include "node-feature-discovery.grant" (list $part "ClusterRole" (.Files.Get "rbac/test.yaml")) }}

{{- /* The pod stays, for its log. */}}
{{- $kept := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" "helm.sh/hook-weight" "1" }}
{{- include "node-feature-discovery.object" (list $part "v1" "Pod" (include "node-feature-discovery.partName" $part) (dict "annotations" $kept)) }}
spec:
  restartPolicy: Never
  {{- include "node-feature-discovery.podFields" $part | nindent 2 }}
  containers:
    - name: test
      {{- include "node-feature-discovery.containerFields" $part | nindent 6 }}
      command: [kubectl-nfd]
      {{- if and (.Values.grpc).enable .Values.grpc.workers }}
      {{- /* These workers write no NodeFeature, so the label is all that there is to check. */}}
      args: [--version]
      {{- else }}
      args: [features, $(NODE_NAME), {{ quote $feature }}]
      {{- end }}
      env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
{{- end }}
