# Loads the models of past releases, and the golden models, into each change.
name: "@STEM@"

on:
  pull_request:
  push:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: "@STEM@-${{ github.ref }}"
  cancel-in-progress: true

env:
  # PyPI's build of torch for Linux brings 5 GB of CUDA libraries, and a runner has 14 GB of disk.
  UV_TORCH_BACKEND: cpu
  # Where to install crossload from: `crossload init --source URL` sets it. Never give the bare
  # name, which on PyPI is not that project's.
  CROSSLOAD: "@CROSSLOAD@"

defaults:
  run:
    working-directory: "@FOLDER@"

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # with the tags, which a version may come from
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
      - id: install
        run: uv tool install "${CROSSLOAD:?is empty. Run crossload init --source URL}"
      - id: list
        run: |
          jobs=$(crossload list --shards 3)
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"

  cells:
    name: ${{ matrix.shard }} ${{ matrix.environments }}
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          enable-cache: true
          cache-dependency-glob: "**/matrix/**/*.t*"
          cache-suffix: ${{ matrix.index }}
      - id: install
        run: uv tool install "${CROSSLOAD:?is empty. Run crossload init --source URL}"
      - run: crossload run --shard "$SHARD" --json "$RUNNER_TEMP/shards/$INDEX.json"
        env:
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ matrix.index }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.index }}
          path: ${{ runner.temp }}/shards
          overwrite: true

  report:
    name: report
    needs: cells
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
      - id: install
        run: uv tool install "${CROSSLOAD:?is empty. Run crossload init --source URL}"
      - uses: actions/download-artifact@9000827ccba6bdab643e8b6fd33ac0654aef8333 # v8.0.2
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - run: |
          crossload report "$RUNNER_TEMP"/shards/*.json --markdown "$GITHUB_STEP_SUMMARY" \
            --html "$RUNNER_TEMP/report/report.html"
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: ${{ !cancelled() }}
        with:
          name: report
          path: ${{ runner.temp }}/report
          overwrite: true
