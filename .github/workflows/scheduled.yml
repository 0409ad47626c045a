name: scheduled matrix

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - id: install
        run: uv tool install .
      - id: list
        run: |
          crossload golden verify
          jobs=$(crossload list -m scheduled --shards 6)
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
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          enable-cache: true
          cache-dependency-glob: matrix/**/*.t*
          cache-suffix: ${{ matrix.index }}
      - id: install
        run: uv tool install .
      - run: crossload run -m scheduled --shard "$SHARD" --json ".crossload/shards/$INDEX.json"
        env:
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ matrix.index }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.index }}
          path: .crossload/shards
          include-hidden-files: true

  report:
    needs: cells
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - id: install
        run: uv tool install .
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: .crossload/shards
      - run: crossload report .crossload/shards/*.json --markdown "$GITHUB_STEP_SUMMARY"
