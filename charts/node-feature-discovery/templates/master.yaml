{{- if .Values.master.enable }}
{{- $values := deepCopy .Values.master }}
{{- $config := $values.config | default dict }}
{{- $replicas := kindIs "invalid" $values.replicaCount | ternary 1 $values.replicaCount | int }}
{{- $part := dict "top" . "role" "master" "kind" "Deployment" "values" $values }}

{{- /* Even a single master takes the Lease: its predecessor may linger on a node that is cut off. */}}
{{- $args := list "-enable-leader-election" }}
{{- range $flag, $value := dict "instance" $values.instance "resync-period" $values.resyncPeriod "nfd-api-parallelism" $values.nfdApiParallelism "extra-label-ns" $values.extraLabelNs "deny-label-ns" $values.denyLabelNs }}
{{- if $value }}
{{- $args = append $args (print "-" $flag "=" (join "," $value)) }}
{{- end }}
{{- end }}
{{- if $values.enableTaints }}
{{- $args = append $args "-enable-taints" }}
{{- end }}
{{- $_ := set $part "args" (concat $args (include "node-feature-discovery.gates" . | fromYamlArray)) }}

{{- /* Single masters of two instances may share a namespace, and must not wait for each other. */}}
{{- $sharedLease := "nfd-master.nfd.kubernetes.io" }}
{{- if and $values.instance $values.rbac.create (le $replicas 1) }}
{{- $ownLease := print (regexReplaceAll "[^a-z0-9]+" (lower $values.instance) "-") "." $sharedLease }}
{{- $config = merge $config (dict "leaderElection" (dict "leaseName" $ownLease)) }}
{{- $_ = set $values "config" $config }}
{{- end }}
{{- $lease := ($config.leaderElection).leaseName | default $sharedLease }}

{{- with include "node-feature-discovery.startupTaint" . }}
{{- $_ = set $values "config" (set $config "startupTaint" .) }}
{{- end }}

{{- /* No surge: upstream's single master takes no Lease, so it has to go before ours comes. */}}
{{- $strategy := dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1) }}
{{- $_ = set $part "spec" (dict "replicas" $replicas "strategy" $strategy) }}

{{- $taints := or $values.enableTaints (regexMatch "(?i)enable-?taints" (toJson (list $config $values.extraArgs))) }}
{{- $_ = set $part "tolerateAll" (kindIs "bool" $values.tolerateAllTaints | ternary $values.tolerateAllTaints $taints) }}

{{- if (.Values.grpc).enable }}
{{- $port := int .Values.grpc.port }}
{{- $_ = set $part "args" (append $part.args (print "-grpc-port=" $port)) }}
{{- $_ = set $part "ports" (list (dict "name" "grpc" "containerPort" $port)) }}
{{- $_ = set $part "ingress" (list (dict "ports" (list (dict "port" $port "protocol" "TCP")))) }}
{{- include "node-feature-discovery.addTls" $part }}
{{- end }}

{{- $rules := .Files.Get "rbac/master.yaml" }}
{{- if include "node-feature-discovery.upstreamImage" . }}
{{- /* Upstream's master replaces a group's status, where ours patches it. */}}
{{- $rules = print $rules "- {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturegroups/status], verbs: [update]}" }}
{{- end }}

{{- $ownRules := .Files.Get "rbac/master-lease.yaml" | replace $sharedLease $lease }}
{{- if include "node-feature-discovery.compact" . }}
{{- $ownRules = print $ownRules (.Files.Get "rbac/master-compact.yaml") }}
{{- end }}

{{- include "node-feature-discovery.daemon" $part }}
{{- include "node-feature-discovery.grant" (list $part "ClusterRole" $rules) }}
{{- include "node-feature-discovery.grant" (list $part "Role" $ownRules) }}
{{- end }}
