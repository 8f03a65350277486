# A tag vX.Y.Z publishes the image, the chart, the manifests, the tools and the crates.
# It needs the secret CARGO_REGISTRY_TOKEN.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.94"
  TAG: ${{ github.ref_name }}

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  # Before anything is pushed, since a published crate cannot be taken back.
  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo package --workspace --locked

  image:
    needs: [ci, packages]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version of the crates and the chart
        run: |
          grep -Fx "version = \"${TAG#v}\"" Cargo.toml
          grep -Fx "version: ${TAG#v}" charts/node-feature-discovery/Chart.yaml
          grep -Fx "appVersion: $TAG" charts/node-feature-discovery/Chart.yaml
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the image, and take the tools out of it
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$TAG-$ARCH"
          docker build --tag "$image" .
          docker push "$image"
          docker cp "$(docker create "$image" nfd):/usr/bin" programs
          tar -czf "nfd-tools-$TAG-linux-$ARCH.tar.gz" LICENSE -C programs nfd kubectl-nfd nfd-toolbox
      - uses: actions/upload-artifact@v4
        with:
          name: tools-${{ matrix.arch }}
          path: nfd-tools-*.tar.gz

  release:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: tools-*
          path: assets
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the images, and point the chart and the manifests at the result
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker buildx imagetools create --tag "$repository:$TAG" "$repository:$TAG"-{amd64,arm64}
          chart=charts/node-feature-discovery
          sed -i "s|^  repository: .*|  repository: $repository|" "$chart/values.yaml"
          helm package "$chart" --destination assets
          helm show crds "$chart" >assets/crds.yaml
          for manifest in nfd prune; do
            sed "s|image: \"node-feature-discovery:|image: \"$repository:|" "deploy/$manifest.yaml" >"assets/$manifest.yaml"
          done
          (cd assets && sha256sum -- * >../SHA256SUMS)
      - run: gh release create "$TAG" --generate-notes assets/* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

  # The registry takes five new crates, and then one every ten minutes. If this job stops, run it again.
  crates:
    needs: release
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask publish crates-io
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
