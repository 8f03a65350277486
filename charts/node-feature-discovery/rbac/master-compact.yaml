- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeaturesets] # its sign
  verbs: [create]
