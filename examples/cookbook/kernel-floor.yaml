# Kernel 6.1 or later, whatever the distribution puts behind the numbers.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: kernel-floor
spec:
  rules:
    - name: kernel floor
      matchFeatures:
        - feature: kernel.version
          matchExpressions:
            full: {op: Ge, value: ["6.1"], type: version}
      labels:
        example.com/recent-kernel: "true"
