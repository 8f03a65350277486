- apiGroups: [""]
  resources: [nodes] # for the UID of the Node that owns the NodeFeature
  verbs: [get]
