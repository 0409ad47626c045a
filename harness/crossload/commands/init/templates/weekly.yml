# Loads every model with the newest dependencies. One issue is open for as long as that fails.
name: "@STEM@-weekly"
on:
  schedule: [cron: "23 4 * * 1"]
  workflow_dispatch:
permissions:
  contents: read
concurrency: { group: "@STEM@-weekly" }
jobs:
  weekly:
    name: saved models
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
      actions: read # to download the last result
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false, fetch-depth: 0 }
      - uses: "@ACTION@" # crossload
        with: { task: weekly, arguments: -m @LABEL@@INPUTS@ }
  issue:
    name: issue
    needs: weekly
    if: ${{ !cancelled() && github.ref_name == (github.event.repository.default_branch || github.ref_name) }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
      actions: write # to keep the schedule on, and to look for a release
      issues: write # to open, update and close the issue
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: "@ACTION@" # crossload
        with: { task: issue, result: "${{ needs.weekly.result }}"@INPUTS@ }
