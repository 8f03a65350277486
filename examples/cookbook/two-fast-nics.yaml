# At least two network cards with a link of 100G or more. The speed is in Mbit/s.
# A virtual function's own interface counts too, for as long as no pod has taken it.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: two-fast-nics
spec:
  rules:
    - name: two nics of 100G
      matchFeatures:
        - feature: network.device
          matchExpressions:
            speed: {op: Ge, value: ["100000"]}
            representor: {op: DoesNotExist}
            _count: {op: Ge, value: ["2"]}
      labels:
        example.com/dual-100g: "true"
