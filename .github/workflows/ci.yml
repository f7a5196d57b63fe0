name: ci

on:
  push:
    branches: ['**']
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The test hosts are containers made from Debian's archive, and their overlays need a real disk.
    container:
      image: rust:1-bookworm
      options: --privileged --init --cgroupns=host
      volumes: ['/var/lib/lab:/var/lib/lab']
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  macos:
    runs-on: macos-latest
    env:
      SALINA_RUNNER_TARGETS: ''
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: cargo check --locked

  runner:
    strategy:
      matrix:
        target: [x86_64-unknown-linux-musl, aarch64-unknown-linux-musl, armv7-unknown-linux-musleabihf]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable && rustup target add ${{ matrix.target }}
      - run: cargo check --locked --no-default-features --features runner --target ${{ matrix.target }}
