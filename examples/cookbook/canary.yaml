# Try a rule on a few nodes first: kubectl label node NAME example.com/canary=true
# To roll it out to all, delete the first term.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: canary
spec:
  rules:
    - name: new driver on canaries
      matchFeatures:
        - feature: node.label
          matchExpressions:
            example.com/canary: {op: IsTrue}
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0300", "0302"]}
            vendor: {op: In, value: ["10de"]}
      labels:
        example.com/driver-channel: next
