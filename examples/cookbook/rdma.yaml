# RDMA of any vendor: a port is active, it is on a card and not done in software, and programs can use it.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: rdma
spec:
  rules:
    - name: rdma
      matchFeatures:
        - feature: network.rdma
          matchExpressions:
            state: {op: In, value: [ACTIVE]}
            pci_address: {op: Exists}
        - feature: kernel.enabledmodule
          matchExpressions:
            ib_uverbs: {op: Exists}
      labels:
        example.com/rdma: "true"
