# Try it with `cargo xtask demo`, or on a cluster with `kubectl apply -f examples/rule.yaml`.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: example
spec:
  rules:
    # A value that starts with @ is taken from a feature.
    - name: kernel series
      matchFeatures:
        - feature: kernel.version
      labels:
        example.com/kernel-series: "@kernel.version.major"

    # One of the alternatives has to match.
    - name: wide vectors
      matchAny:
        - matchFeatures:
            - feature: cpu.cpuid
              matchExpressions:
                AVX2: {op: Exists}
        - matchFeatures:
            - feature: cpu.cpuid
              matchExpressions:
                SVE: {op: Exists}
      labels:
        example.com/wide-vectors: "true"

    # All terms have to match. `rule.matched` holds what earlier rules gave.
    - name: fit for inference
      matchFeatures:
        - feature: rule.matched
          matchExpressions:
            example.com/wide-vectors: {op: IsTrue}
        - feature: kernel.version
          matchExpressions:
            major: {op: Ge, value: ["5"]}
      labels:
        example.com/inference: "true"
