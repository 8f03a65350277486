{{- if (.Values.grpc).enable }}
{{- $grpc := .Values.grpc }}
{{- $master := dict "top" . "role" "master" }}
{{- $service := include "node-feature-discovery.partName" $master }}
{{- if and (not $grpc.workers) (gt (int .Values.master.replicaCount) 1) }}
{{- fail "Serving upstream's workers over gRPC needs master.replicaCount 1: they exit when they reach a standby." }}
{{- end }}

{{- include "node-feature-discovery.object" (list $master "v1" "Service" $service) }}
spec:
  selector: {{- include "node-feature-discovery.selector" $master | nindent 4 }}
  ports:
    - name: grpc
      port: {{ int $grpc.servicePort }}
      targetPort: grpc

{{- if and $grpc.tls.enable $grpc.tls.certManager }}
{{- $all := dict "top" . }}
{{- $issuer := $grpc.tls.issuerRef }}
{{- if not $issuer }}
{{- $ca := print (include "node-feature-discovery.fullname" .) "-ca" }}
{{- $issuer = dict "kind" "Issuer" "name" $ca }}
{{- include "node-feature-discovery.object" (list $all "cert-manager.io/v1" "Issuer" (print $ca "-bootstrap")) }}
spec:
  selfSigned: {}
{{- include "node-feature-discovery.object" (list $all "cert-manager.io/v1" "Certificate" $ca) }}
spec:
  isCA: true
  commonName: nfd-ca
  duration: 87600h
  secretName: {{ $ca }}
  issuerRef: {kind: Issuer, name: {{ $ca }}-bootstrap}
{{- include "node-feature-discovery.object" (list $all "cert-manager.io/v1" "Issuer" $ca) }}
spec:
  ca:
    secretName: {{ $ca }}
{{- end }}

{{- range $role, $usage := dict "master" "server auth" "worker" "client auth" }}
{{- $part := dict "top" $ "role" $role }}
{{- $name := print (include "node-feature-discovery.partName" $part) "-cert" }}
{{- include "node-feature-discovery.object" (list $part "cert-manager.io/v1" "Certificate" $name) }}
spec:
  secretName: {{ $name }}
  commonName: nfd-{{ $role }}
  usages: [digital signature, key encipherment, {{ $usage }}]
  issuerRef: {{- toYaml $issuer | nindent 4 }}
  {{- if eq $role "master" }}
  {{- $host := print $service "." (include "node-feature-discovery.namespace" $) }}
  dnsNames: [{{ $service }}, {{ $host }}, {{ $host }}.svc, {{ $host }}.svc.cluster.local]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
