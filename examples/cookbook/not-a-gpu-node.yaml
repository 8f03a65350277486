# No GPU of NVIDIA or AMD. It does not hold before the worker has reported, so no new GPU node gets it.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: not-a-gpu-node
spec:
  rules:
    - name: not a gpu node
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0300", "0302", "0380", "1200"]}
            vendor: {op: In, value: ["10de", "1002"]}
            _count: {op: In, value: ["0"]}
      labels:
        example.com/cpu-only: "true"
