name: "@STEM@"
on:
  pull_request:
    paths: @PATHS@
  workflow_dispatch:
permissions:
  contents: read
jobs:
  check:
    name: saved models
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false, lfs: true }
      - uses: "@ACTION@" # crossload
        with: { task: check@INPUTS@ }
