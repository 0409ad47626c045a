name: "@STEM@"
on: [pull_request, merge_group, push, workflow_dispatch]
permissions:
  contents: read
concurrency: { group: "@STEM@-${{ github.ref }}", cancel-in-progress: true }
jobs:
  gate:
    name: saved models
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false@DEPTH@ }
      - uses: "@ACTION@" # crossload
        with: { task: gate@INPUTS@ }
