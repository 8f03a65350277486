# `cargo xtask pack` fills in what stands in braces, and a release has the result as krew-nfd.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: nfd
spec:
  version: "{version}"
  homepage: "{homepage}"
  shortDescription: Check and explain Node Feature Discovery rules
  description: |
    Finds the faults in NodeFeatureRules, shows what applying them would change
    across the cluster, and explains where a node's labels came from. It also
    lists and compares the hardware of nodes. It never writes to the cluster.
  caveats: |
    For completion, put a link to kubectl-nfd on PATH under the name
    kubectl_complete-nfd. On Windows, a copy named kubectl_complete-nfd.exe will do.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: "{homepage}/releases/download/{version}/nfd-tools-{version}-linux-amd64.tar.gz"
      sha256: "{sha256-linux-amd64}"
      bin: kubectl-nfd
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: "{homepage}/releases/download/{version}/nfd-tools-{version}-linux-arm64.tar.gz"
      sha256: "{sha256-linux-arm64}"
      bin: kubectl-nfd
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: "{homepage}/releases/download/{version}/nfd-tools-{version}-darwin-amd64.tar.gz"
      sha256: "{sha256-darwin-amd64}"
      bin: kubectl-nfd
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: "{homepage}/releases/download/{version}/nfd-tools-{version}-darwin-arm64.tar.gz"
      sha256: "{sha256-darwin-arm64}"
      bin: kubectl-nfd
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: "{homepage}/releases/download/{version}/nfd-tools-{version}-windows-amd64.tar.gz"
      sha256: "{sha256-windows-amd64}"
      bin: kubectl-nfd.exe
