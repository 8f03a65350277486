# How many NVIDIA GPUs of each model a node has, as a label and as a resource. 2330 is an H100.
# The class keeps out the cards' audio functions and NVSwitches.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: gpus-per-model
spec:
  rules:
    - name: gpus per model
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0300", "0302"]}
            vendor: {op: In, value: ["10de"]}
      labelsTemplate: |
        {{ range $model, $count := countBy "device" .pci.device }}
        example.com/gpus-{{ $model }}={{ $count }}
        {{ end }}
      extendedResourcesTemplate: |
        {{ range $model, $count := countBy "device" .pci.device }}
        example.com/gpu-{{ $model }}={{ $count }}
        {{ end }}
