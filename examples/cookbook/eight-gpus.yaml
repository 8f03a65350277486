# Nodes of a pool that have fewer than its eight GPUs, or none left.
# A dead GPU can stay listed, so a full count does not prove health.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: eight-gpus
spec:
  rules:
    - name: short of gpus
      matchFeatures:
        - feature: node.label
          matchExpressions:
            example.com/pool: {op: In, value: [train]}
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0300", "0302"]}
            vendor: {op: In, value: ["10de"]}
            _count: {op: Lt, value: ["8"]}
      labelsTemplate: example.com/gpus-missing={{ sub 8 (len .pci.device) }}
