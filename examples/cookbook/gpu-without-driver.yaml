# A GPU that no driver is bound to, or the wrong one. vfio-pci hands it to a virtual machine.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: gpu-without-driver
spec:
  rules:
    - name: gpu without its driver
      matchAny:
        - matchFeatures:
            - feature: pci.device
              matchExpressions:
                class: {op: In, value: ["0300", "0302"]}
                vendor: {op: In, value: ["10de"]}
                driver: {op: DoesNotExist}
        - matchFeatures:
            - feature: pci.device
              matchExpressions:
                class: {op: In, value: ["0300", "0302"]}
                vendor: {op: In, value: ["10de"]}
                driver: {op: NotIn, value: [nvidia, vfio-pci]}
      labels:
        example.com/gpu-without-driver: "true"
