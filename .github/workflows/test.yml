---
name: Test
"on":
  push: {branches: [main]}
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The lab wants Debian 12 and root, and makes namespaces and mounts.
    container:
      image: python:3.11-bookworm
      options: --privileged --init
      volumes: [/var/lib/ascend-lab]
    steps:
      - uses: actions/checkout@v4
        # The upgrade test deploys with an earlier commit.
        with: {fetch-depth: 0}
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # It installs the oldest Pythons for `make test-oldest`.
      - uses: mamba-org/setup-micromamba@v2
      - run: make test
