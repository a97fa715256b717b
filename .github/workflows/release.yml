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
    env:
      DOWNLOADS: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends cmake groff-base
      # This is the only place where CI makes the dist build, and so where its size is checked.
      - run: CXAGENT_PLUGIN_STORE="$DOWNLOADS/catalog.json" .ci/package archive --base-url "$DOWNLOADS"
      - name: Put the plugin catalog where that binary looks for it
        run: |
          target/dist/cxagent plugin marketplace list | grep -F "$DOWNLOADS/catalog.json"
          cargo xtask catalog --binary target/dist/cxagent --out target/distrib --base-url "$DOWNLOADS" \
            --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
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
