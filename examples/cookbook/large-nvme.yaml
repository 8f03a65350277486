# An NVMe disk of more than 1 TB. One disk has to pass both tests.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: large-nvme
spec:
  rules:
    - name: nvme over 1 TB
      matchFeatures:
        - feature: storage.block
          matchExpressions:
            name: {op: InRegexp, value: ["^nvme"]}
            size_bytes: {op: Gt, value: ["1T"], type: quantity}
      labels:
        example.com/large-nvme: "true"
