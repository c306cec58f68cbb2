---
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: test, python: "3.11"}
          - {target: test-full, python: "3.11"}
          - {target: release-check, python: "3.11"}
          - {target: test-matrix, python: "3.12"}
    steps:
      - uses: actions/checkout@v4
        with:
          # Some tests read or run the commits of released versions.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gitops-lifecycle
          key: lab-${{ matrix.target }}-${{ hashFiles('lab/packages.py') }}
      - run: make ${{ matrix.target }}
