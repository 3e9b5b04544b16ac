# R CMD check on the systems that users have. The linters and the other checks are in .ci/run.
name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.os }}, R ${{ matrix.r }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, r: release }
          - { os: ubuntu-24.04-arm, r: release }
          - { os: windows-latest, r: release }
          - { os: macos-latest, r: release }
    env:
      MAKEFLAGS: -j3
    steps:
      # Git would otherwise give Makevars the line ends of Windows.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck
          needs: check
      - uses: r-lib/actions/check-r-package@v2
