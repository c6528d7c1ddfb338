# The make targets of .ci/run, but for those that need a GPU, nvcc, a CPU-only torch or the videos in ../shared.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  VIDCHECK_REQUIRE_LOADERS: "1"

jobs:
  test:
    name: make test on Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make demo test test-slow

  more:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        targets:
          - lint lint-workflows test-pythons
          - test-ffmpeg test-ffmpeg-versions test-packaging
          - test-versions test-browser test-ray
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends ffmpeg iproute2
      - name: Let make test-ray make its network namespace, which Ubuntu 24.04 allows only to root
        if: contains(matrix.targets, 'test-ray')
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.targets }}
