# Adds each release's golden models. In the repository's settings, let Actions create pull requests.
name: "@STEM@-release"
on:
  push:
    tags: ["v?[0-9]+.[0-9]+", "v?[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch: # on a tag, or on a branch for the newest one
permissions:
  contents: read
concurrency: { group: "@STEM@-release-${{ github.ref }}" }
jobs:
  golden:
    name: save golden models
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      release: ${{ steps.golden.outputs.release }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false, fetch-depth: 0 }
      - uses: "@ACTION@" # crossload
        id: golden
        with: { task: golden, environment: "@TREE@"@INPUTS@ }
  pull-request:
    name: open a pull request
    needs: golden
    if: ${{ needs.golden.outputs.release }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: write # to start the gate on it
      contents: write # to push a branch
      pull-requests: write # to open the pull request
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: "@ACTION@" # crossload
        with: { task: pull-request, release: "${{ needs.golden.outputs.release }}"@INPUTS@ }
