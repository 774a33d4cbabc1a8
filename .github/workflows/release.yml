# Builds the packages of a release. A tag such as v0.1.0 also attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST_VERSION: "1.95"
  CARGO_PROFILE_RELEASE_STRIP: symbols

jobs:
  native:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, machine: x86_64, node: x64 }
          - { runner: ubuntu-24.04-arm, machine: aarch64, node: arm64 }
    runs-on: ${{ matrix.runner }}
    # What is linked in here runs on glibc 2.28 and later.
    container: quay.io/pypa/manylinux_2_28_${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: ${{ env.RUST_VERSION }}
      - name: Build the wheel
        run: |
          python3.11 -m build --wheel --outdir unrepaired
          auditwheel repair --wheel-dir packages unrepaired/*.whl
      - name: Build the Node library
        run: npm ci
      - name: Write in Python, and read in Node and with the command
        run: |
          python3.11 -m venv /tmp/venv
          /tmp/venv/bin/pip install packages/*.whl
          /tmp/venv/bin/python -c 'import ticktable; ticktable.create("t", [{"n": 1}])'
          test "$(node -p 'require("./").open("t").length')" = 1
          /tmp/venv/bin/ticktable check t
      - run: cp bindings/node/dist/ticktable.node ticktable-linux-${{ matrix.node }}.node
      - uses: actions/upload-artifact@v4
        with:
          name: package-wheel-${{ matrix.machine }}
          path: packages/*.whl
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: node-${{ matrix.node }}
          path: ticktable-linux-${{ matrix.node }}.node
          if-no-files-found: error

  portable:
    needs: native
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: pipx run build --sdist --outdir packages
      - run: npm ci --ignore-scripts && npx tsc -p bindings/node
      - uses: actions/download-artifact@v4
        with:
          pattern: node-*
          merge-multiple: true
          path: bindings/node/dist
      # npm 10 runs `prepare` even when told to ignore scripts.
      - name: Pack both libraries for npm
        run: npx --yes npm@11 pack --ignore-scripts --pack-destination packages
      - uses: actions/upload-artifact@v4
        with:
          name: package-sdist-and-npm
          path: packages/*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: portable
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: package-*
          merge-multiple: true
          path: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
