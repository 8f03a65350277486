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
    needs: [ci, packages, tools]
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
      - name: Build and push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$TAG-$ARCH"
          docker build --tag "$image" .
          docker push "$image"

  # With musl, the Linux tools need no C library on the machine.
  tools:
    needs: [ci, packages]
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {platform: linux-arm64, target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {platform: darwin-amd64, target: x86_64-apple-darwin, runner: macos-15}
          - {platform: darwin-arm64, target: aarch64-apple-darwin, runner: macos-15}
          - {platform: windows-amd64, target: x86_64-pc-windows-msvc, runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os != 'Linux'
        run: cargo install --locked --path bins/kubectl-nfd --target "$TARGET" --root built
      - if: runner.os == 'Linux'
        name: Build both tools, and start them on Alpine and RHEL 8
        env:
          TARGET_CC: musl-gcc
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          for tool in kubectl-nfd nfd; do
            cargo install --locked --path "bins/$tool" --target "$TARGET" --root built
            for image in alpine:3 redhat/ubi8-minimal; do
              docker run --rm --volume "$PWD/built/bin:/tools" "$image" "/tools/$tool" --version
            done
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: built/bin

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
          path: built
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask pack built assets "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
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
