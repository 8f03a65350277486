name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  # The rust-version of Cargo.toml, so that the stated minimum is what is tested.
  RUSTUP_TOOLCHAIN: "1.94"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: rustup target add aarch64-apple-darwin x86_64-pc-windows-msvc x86_64-unknown-linux-musl
      - uses: Swatinem/rust-cache@v2
      - name: Allow the user namespaces that `e2e --local` needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - name: Check the tools as a release builds them for Linux
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          TARGET_CC=musl-gcc cargo check --locked --package kubectl-nfd --package nfd --target x86_64-unknown-linux-musl
      - run: cargo doc --workspace --lib --no-deps
        env:
          RUSTDOCFLAGS: -D warnings

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask e2e --kind

  guests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install --yes mmdebstrap debian-archive-keyring
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo --preserve-env env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" cargo xtask e2e --guests

  hardware:
    strategy:
      fail-fast: false
      matrix:
        arch: [amd64, arm64]
    runs-on: ubuntu-24.04
    # Debian's own apt and keys, which the guests are assembled with.
    container: rust:1.94-trixie
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes mmdebstrap gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target aarch64-unknown-linux-gnu
      - run: cargo xtask hardware ${{ matrix.arch }}

  dependencies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: ${{ env.RUSTUP_TOOLCHAIN }}
