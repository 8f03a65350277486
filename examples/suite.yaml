# yaml-language-server: $schema=../schemas/suite.schema.json
# Run it with `kubectl nfd verify examples/suite.yaml`.
rules: [cookbook]
cases:
  - name: a whole training node
    features: nodes/trainer.yaml
    nodeLabels: {example.com/pool: train}
    expect:
      exact: true
      labels:
        example.com/dual-100g: "true"
        example.com/gpus-2330: "8"
        example.com/large-nvme: "true"
        example.com/memory-class: 1Ti
        example.com/rdma: "true"
        example.com/recent-kernel: "true"
      extendedResources: {example.com/gpu-2330: "8"}
      taints: {example.com/training:NoSchedule: ""}

  - name: a canary outside the pool
    features: nodes/trainer.yaml
    nodeLabels: {example.com/canary: "true"}
    expect:
      labels: {example.com/driver-channel: next}
      taints: []

  - name: a training node in a bad way, on OpenShift
    features: nodes/limping.yaml
    nodeLabels: {example.com/pool: train}
    expect:
      exact: true
      labels:
        example.com/gpu-without-driver: "true"
        example.com/gpus-20b5: "1"
        example.com/gpus-2330: "2"
        example.com/gpus-missing: "5"
        system-os_release.OPENSHIFT_VERSION: "4.17"
        system-os_release.OSTREE_VERSION: 417.94.202412180008-0
        system-os_release.RHEL_VERSION: "9.4"
      extendedResources: {example.com/gpu-20b5: "1", example.com/gpu-2330: "2"}
      taints: {example.com/training:NoSchedule: ""}

  - name: a training node with no GPU left
    features: nodes/web.yaml
    nodeLabels: {example.com/pool: train}
    expect:
      labels: {example.com/gpus-missing: "8"}

  - name: a web server
    features: nodes/web.yaml
    nodeLabels: {example.com/pool: web, example.com/canary: "true"}
    expect:
      exact: true
      labels:
        example.com/cpu-only: "true"
        example.com/recent-kernel: "true"
