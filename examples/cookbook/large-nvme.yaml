# A local NVMe disk of more than 1 TB. One disk has to pass all tests.
# Multipath lists each path to a disk too, as hidden; leave those out, or a `_count` is too high.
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
            transport: {op: In, value: [pcie]}
            hidden: {op: In, value: ["0"]}
            size_bytes: {op: Gt, value: ["1T"], type: quantity}
      labels:
        example.com/large-nvme: "true"
