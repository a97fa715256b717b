name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: rust:1.95-trixie
      # The sandbox's tests make namespaces, and the tests of reaping need an init.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          # cargo install --git cannot fetch from a shallow clone, and the API is compared with an earlier commit.
          fetch-depth: 0
          persist-credentials: false
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/cxagent-ci/api
            ~/.cache/cxagent-ci/target
            /usr/local/cargo/registry
          key: check-${{ hashFiles('Cargo.lock', 'rust-toolchain.toml', '.ci/api') }}
          restore-keys: check-
      - run: .ci/run

  cross:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: PATH=$PATH:$RUNNER_TEMP/bin .ci/cross

  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    # The tests have never run on macOS. Remove this once they pass there, so that a failure holds up a release.
    continue-on-error: true
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install
      - run: cargo test --workspace --locked --no-fail-fast
