- apiGroups: [""]
  resources: [nodes/configz] # the kubelet's topology policy
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces] # its own owns the objects
  verbs: [get]
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [create, get, update]
