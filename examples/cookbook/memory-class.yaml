# Machines with 1 TiB of memory. The kernel reports a little less than is installed, so ask for a range.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: memory-class
spec:
  rules:
    - name: memory class 1Ti
      matchFeatures:
        - feature: memory.size
          matchExpressions:
            total_bytes: {op: GeLe, value: ["960Gi", "1Ti"], type: quantity}
      labels:
        example.com/memory-class: 1Ti
