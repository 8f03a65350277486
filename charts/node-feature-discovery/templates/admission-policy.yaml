{{- if (.Values.worker.admissionPolicy).enable }}
{{- $worker := dict "top" . "role" "worker" "values" .Values.worker }}
{{- $name := include "node-feature-discovery.partName" $worker }}
{{- $account := include "node-feature-discovery.account" $worker }}
{{- $compact := include "node-feature-discovery.compact" . }}
{{- if and $compact .Values.master.enable (eq $account (include "node-feature-discovery.account" (dict "top" . "role" "master" "values" .Values.master))) }}
{{- fail "worker.admissionPolicy would refuse the sign of nfd-master, which shares the worker's service account. Give them one each." }}
{{- end }}
{{- if and .Values.gc.enable (eq $account (include "node-feature-discovery.account" (dict "top" . "role" "gc" "values" .Values.gc))) }}
{{- fail "worker.admissionPolicy would stop nfd-gc, which shares the worker's service account. Give them one each." }}
{{- end }}

{{- include "node-feature-discovery.object" (list $worker "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" $name) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nfd.k8s-sigs.io]
        apiVersions: ["*"]
        resources: [nodefeatures{{ if $compact }}, nodefeaturesets{{ end }}]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: from-a-worker
      expression: request.userInfo.username == "system:serviceaccount:{{ include "node-feature-discovery.namespace" . }}:{{ $account }}"
  variables:
    - name: node # A token that is bound to a pod names the pod's node.
      expression: request.userInfo.?extra["authentication.kubernetes.io/node-name"][0].orValue("")
    - name: subject
      expression: 'request.operation == "DELETE" ? oldObject : object'
    - name: labelled # A new object has no label until it is filled, and so is about no node.
      expression: variables.subject.metadata.?labels["nfd.node.kubernetes.io/node-name"].orValue("")
    - name: target # The annotation holds a name that is too long for the label, and outranks it.
      expression: variables.subject.metadata.?annotations["nfd.node.kubernetes.io/node-name"].orValue(variables.labelled)
  validations:
    - expression: >-
        request.resource.resource != "nodefeatures" || variables.subject.metadata.name == variables.node
        && (variables.labelled == "" || variables.target == variables.node
        && (variables.labelled == variables.node || size(variables.node) > 63))
      message: a worker may write only the NodeFeature of its own node
      reason: Forbidden
    {{- if $compact }}
    # Other nodes rely on a set, so a worker gets no way to remove one, or to keep it from the collector.
    - expression: >-
        request.resource.resource != "nodefeaturesets" || request.operation == "CREATE"
        && object.metadata.name.matches("^[0-9a-f]{32}$")
        && !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)
      message: a worker may only create NodeFeatureSets, named by a digest and without owners or finalizers
      reason: Forbidden
    {{- end }}
{{- include "node-feature-discovery.object" (list $worker "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" $name) }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
{{- end }}
