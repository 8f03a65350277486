- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create] # RBAC cannot limit a create by name
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [nfd-master.nfd.kubernetes.io]
  verbs: [get, update]
