name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  check:
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - uses: actions/cache@v4
        with:
          path: target/test-models/base
          key: models-${{ hashFiles('models/manifest.json') }}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: .ci/run

  test-macos:
    # Metal needs macOS 15.
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: target/test-models/base
          key: models-${{ hashFiles('models/manifest.json') }}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --release --locked --features metal
      # If the runner's GPU cannot be used, this times the CPU alone and prints why.
      - run: target/release/oncue bench --json --chart bench.svg | tee bench.json
        shell: bash
        env:
          ONCUE_MODELS: target/test-models
      - uses: actions/upload-artifact@v4
        with:
          name: bench-macos
          path: bench.*

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Linux on offer, since a binary needs the glibc that it was built with.
          - name: linux-x86_64
            os: ubuntu-22.04
            build: cargo build --release --locked
          - name: macos-aarch64-metal
            os: macos-15
            build: cargo build --release --locked --features metal
          - name: linux-x86_64-sm80-cuda
            os: ubuntu-22.04
            build: .ci/devices cuda
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: endsWith(matrix.name, 'cuda')
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: ${{ matrix.build }}
      - uses: actions/upload-artifact@v4
        with:
          name: oncue-${{ matrix.name }}
          path: target/release/oncue
