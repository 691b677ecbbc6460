# A tag such as v1.2.3 drafts a release with the wheel, the archive and their checksums.
# Started by hand, it only keeps those files with the run.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable

      - name: Build, and try both ways to install
        run: scripts/test install

      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(dist/grader --version)" = "grader ${GITHUB_REF_NAME#v}"

      - name: Pack
        run: |
          scripts/pack wheel release
          scripts/pack archive release
          cd release
          sha256sum -- *.whl *.tar.gz >SHA256SUMS

      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release
          if-no-files-found: error

  # A job of its own, so that no crate's build script runs where the token can write.
  draft:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
