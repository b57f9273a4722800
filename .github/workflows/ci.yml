name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix:
        # The oldest that Restamp supports, the one in the image, and the current LTS.
        node: [20, 24, "lts/*"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: ${{ matrix.node }}
      - run: .ci/run

  # On kind, so that the images are built from their real bases.
  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      E2E_KUBECONFIG: /tmp/kind.kubeconfig
      E2E_IMAGE: restamp:e2e
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
      - run: |
          kind create cluster --kubeconfig "$E2E_KUBECONFIG" --wait 5m
          docker build -t "$E2E_IMAGE" .
          docker build -t "$E2E_IMAGE-git" --target git .
          kind load docker-image "$E2E_IMAGE" "$E2E_IMAGE-git"
      - run: npm run test:e2e
