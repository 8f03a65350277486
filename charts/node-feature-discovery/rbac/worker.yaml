- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeatures]
  verbs: [create, get, update, delete] # a change of owners counts as a delete
- apiGroups: [""]
  resources: [pods] # to find its DaemonSet
  verbs: [get]
- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeaturesets] # to read back what it published before worker.compactFeatures was turned off
  verbs: [get]
