# A pushed version tag is published. Started by hand, this does everything but publish.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: '1.94'

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    name: build ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-x64-musl, runner: ubuntu-24.04 }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04 }
          - { platform: darwin-x64, runner: macos-15 }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2025 }
          - { platform: win32-arm64-msvc, runner: windows-2025 }
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - name: Install Rust
        run: |
          target=$(node -p "require('./scripts/release/platforms.js').platformNamed(process.env.PLATFORM).target")
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$target"
      - name: Install zig
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild==0.24.1 ziglang==0.17.1
          echo "$RUNNER_TEMP/zig/bin" >> "$GITHUB_PATH"
      - run: npm ci --ignore-scripts
      - run: node scripts/release/build.js "$PLATFORM"
      - uses: actions/upload-artifact@v5
        with:
          name: binary-${{ matrix.platform }}
          path: dist/*.node
          if-no-files-found: error

  stage:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: npm ci --ignore-scripts
      - uses: actions/download-artifact@v6
        with:
          pattern: binary-*
          merge-multiple: true
          path: dist
      - run: node scripts/release/stage.js
      - run: node scripts/check/package.js
      - uses: actions/upload-artifact@v5
        with:
          name: tarballs
          path: dist/*.tgz
          if-no-files-found: error

  # Installs the very tarballs that will be published, each on its own platform.
  test:
    name: test ${{ matrix.platform }}
    needs: stage
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm }
          - { platform: linux-x64-musl, runner: ubuntu-24.04 }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2025 }
          - { platform: win32-arm64-msvc, runner: windows-11-arm }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v6
        with:
          name: tarballs
          path: dist
      - if: ${{ !endsWith(matrix.platform, '-musl') }}
        run: node scripts/check/install.js --no-demo
      - name: On glibc 2.28
        if: endsWith(matrix.platform, '-gnu')
        run: |
          node=$(dirname "$(dirname "$(command -v node)")")
          docker run --rm --volume "$PWD:/src:ro" --volume "$node:/usr/local:ro" almalinux:8 \
            node /src/scripts/check/install.js --no-demo
      - name: On Alpine
        if: endsWith(matrix.platform, '-musl')
        run: docker run --rm --volume "$PWD:/src:ro" node:22-alpine node /src/scripts/check/install.js --no-demo

  publish:
    if: github.event_name == 'push'
    needs: [ci, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: npm
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
      # Trusted publishing needs npm 11.5.1, which comes with Node 24. It takes no token.
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v6
        with:
          name: tarballs
          path: dist
      - name: The tag is the version in package.json
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - run: node scripts/release/publish.js
