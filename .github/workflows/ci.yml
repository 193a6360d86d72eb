name: Test and package

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1.95-bookworm
      # The tests kill parents on purpose, and something has to reap the orphans.
      # The server's tests make namespaces.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade tests build the released commit.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run
      - run: cargo xtask test cross
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages-Linux-X64
          path: dist/*gz
          if-no-files-found: error

  # The other suites inspect processes through /proc. The package tests run whole turns anywhere.
  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-15
            chrome: /Applications/Google Chrome.app/Contents/MacOS/Google Chrome
          - os: windows-2025
            chrome: C:\Program Files\Google\Chrome\Application\chrome.exe
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      ALWITH_TEST_CHROMIUM: ${{ matrix.chrome }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo test --locked --package alwith-api
      - if: runner.os == 'Windows'
        run: cargo test --locked --package alwith-runtime --test windows -- --include-ignored
      - run: cargo xtask test packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ runner.os }}-${{ runner.arch }}
          path: dist/*.tgz
          if-no-files-found: error
