name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # A static binary cannot load plugins. This one runs wherever glibc is as new as the image's.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends cmake groff-base
      # This is the only place where CI makes the dist build, and so where its size is checked.
      - run: .ci/package archive --base-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Check that the tag names this version
        run: grep -F "cxagent-${GITHUB_REF_NAME#v}-" target/distrib/SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/distrib
          if-no-files-found: error

  draft:
    needs: [check, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
