- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [nodes/status] # extended resources
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces] # restrictions.nodeFeatureNamespaceSelector
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events] # faults of rules, and changes of hardware
  verbs: [create]
- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeatures]
  verbs: [list, watch]
- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeaturerules, nodefeaturegroups]
  verbs: [get, list, watch] # get tells a deleted object from a CRD without a status
- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeaturerules/status, nodefeaturegroups/status]
  verbs: [patch]
- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeaturesets] # also after worker.compactFeatures is turned off, until all workers have followed
  verbs: [get]
