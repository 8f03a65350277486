{{- if .Values.postDeleteCleanup }}
{{- /* It runs where the master ran, with an account of its own: the master's is gone by then. */}}
{{- $values := pick .Values.master "affinity" "dnsPolicy" "hostNetwork" "nodeSelector" "podSecurityContext" "resources" "securityContext" "tolerations" }}
{{- $values = merge (dict "serviceAccount" (dict "create" true) "rbac" (dict "create" true)) $values }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $part := dict "top" . "role" "prune" "values" $values "hook" $hook "tolerateAll" (ne (toString .Values.master.tolerateAllTaints) "false") }}

{{- include "node-feature-discovery.serviceAccount" $part }}
{{- include "node-feature-discovery.grant" (list $part "ClusterRole" (.Files.Get "rbac/prune.yaml")) }}
{{- include "node-feature-discovery.object" (list $part "batch/v1" "Job" (include "node-feature-discovery.partName" $part)) }}
spec:
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "node-feature-discovery.selector" $part | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "node-feature-discovery.podFields" $part | nindent 6 }}
      containers:
        - name: nfd-master
          {{- include "node-feature-discovery.containerFields" $part | nindent 10 }}
          command: [nfd-master]
          args:
            - -prune
            {{- with .Values.master.instance }}
            - {{ print "-instance=" . | quote }}
            {{- end }}
            {{- with include "node-feature-discovery.gates" . | trim }}
            {{- . | nindent 12 }}
            {{- end }}
{{- end }}
