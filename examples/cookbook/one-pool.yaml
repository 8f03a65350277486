# Keep other pods off the GPU nodes of one pool. Taints need the master's enableTaints.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: one-pool
spec:
  rules:
    - name: gpus of the training pool
      matchFeatures:
        - feature: node.label
          matchExpressions:
            example.com/pool: {op: In, value: [train]}
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0300", "0302"]}
            vendor: {op: In, value: ["10de"]}
      taints:
        - {key: example.com/training, effect: NoSchedule}
