name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade tests build the last release from git's history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that the test node runs in
        run: |
          sudo apt-get update && sudo apt-get install --yes uidmap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
