- apiGroups: [nfd.k8s-sigs.io]
  resources: [nodefeaturesets]
  verbs: [create, delete] # delete replaces one that does not match its name
