apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    # The API server demands this of every group under k8s.io.
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    singular: noderesourcetopology
    shortNames: [node-res-topo]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          description: The NUMA zones of the node of the same name, and what is free in each.
          type: object
          required: [zones]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            attributes: &attributes
              description: Named facts, such as the topology manager's policy.
              type: array
              items:
                type: object
                required: [name, value]
                properties:
                  name: {type: string}
                  value: {type: string}
            topologyPolicies:
              description: The topology manager's policy and scope as one word, for old schedulers.
              type: array
              items: {type: string}
            zones:
              type: array
              items:
                type: object
                required: [name, type]
                properties:
                  name: {type: string}
                  type: {type: string}
                  parent: {type: string}
                  attributes: *attributes
                  costs:
                    description: The distance to each zone.
                    type: array
                    items:
                      type: object
                      required: [name, value]
                      properties:
                        name: {type: string}
                        value: {type: integer, format: int64}
                  resources:
                    description: Per resource, what exists, what pods may get, and what is left.
                    type: array
                    items:
                      type: object
                      required: [name, capacity, allocatable, available]
                      properties:
                        name: {type: string}
                        capacity: &quantity
                          x-kubernetes-int-or-string: true
                          anyOf: [{type: integer}, {type: string}]
                          pattern: '^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+\.?[0-9]*|\.[0-9]+))?$'
                        allocatable: *quantity
                        available: *quantity
    # A cluster that once stored this version refuses a CRD without it.
    - name: v1alpha1
      served: true
      storage: false
      schema: *schema
