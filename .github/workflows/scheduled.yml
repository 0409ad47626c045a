name: scheduled

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: scheduled

env:
  # PyPI's build of torch for Linux brings 5 GB of CUDA libraries, and a runner has 14 GB of disk.
  UV_TORCH_BACKEND: cpu
  LABELS: scheduled,sklearn,contrib,torch,keras

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    timeout-minutes: 120
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # with the tags, which a version may come from
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          prune-cache: true
      - id: install
        run: uv tool install .
      - id: list
        run: |
          crossload golden verify
          jobs=$(crossload list -m "$LABELS" --shards 16)
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"

  cells:
    name: ${{ matrix.shard }} ${{ matrix.environments }}
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      # It supplies Python 3.7, of which uv has no download.
      - uses: mamba-org/setup-micromamba@f457c30a868e4760d3a6fcea5f25dc655b8edf39 # v3
        with:
          init-shell: none
          generate-run-shell: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          enable-cache: true
          prune-cache: true
          cache-dependency-glob: "**/matrix/**/*.t*"
          cache-suffix: ${{ matrix.index }}
      - id: install
        run: uv tool install .
      - run: crossload run -m "$LABELS" --all-fallbacks --shard "$SHARD" --json "$RUNNER_TEMP/shards/$INDEX.json"
        env:
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ matrix.index }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.index }}
          path: ${{ runner.temp }}/shards
          overwrite: true

  sweep-plan:
    name: list the sweeps
    runs-on: ubuntu-latest
    timeout-minutes: 120
    outputs:
      files: ${{ steps.list.outputs.files }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          prune-cache: true
      - id: list
        run: |
          uvx --python 3.11 tox -e sweep -- --collect-only -q > "$RUNNER_TEMP/tests.txt"
          files=$(jq -Rnc '[inputs | scan("^tests/[^:]+(?=::)")] | unique' "$RUNNER_TEMP/tests.txt")
          echo "files=$files" >> "$GITHUB_OUTPUT"

  # One job a file: together they build more environments than a runner's disk holds.
  sweep:
    name: sweep ${{ matrix.file }}
    needs: sweep-plan
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        file: ${{ fromJSON(needs.sweep-plan.outputs.files) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      # It supplies Python 3.7, of which uv has no download.
      - uses: mamba-org/setup-micromamba@f457c30a868e4760d3a6fcea5f25dc655b8edf39 # v3
        with:
          init-shell: none
          generate-run-shell: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          prune-cache: true
      - run: uvx --python 3.11 tox -e sweep -- "$FILE"
        env:
          FILE: ${{ matrix.file }}

  newest:
    name: quick tests, newest dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          prune-cache: true
      - run: uvx --python 3.13 tox -e newest

  report:
    name: report
    needs: cells
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
      actions: read # to download the last result
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # `why` bisects the commits
          persist-credentials: false
      # It supplies Python 3.7, of which uv has no download.
      - uses: mamba-org/setup-micromamba@f457c30a868e4760d3a6fcea5f25dc655b8edf39 # v3
        with:
          init-shell: none
          generate-run-shell: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          prune-cache: true
      - id: install
        run: uv tool install .
      - uses: actions/download-artifact@9000827ccba6bdab643e8b6fd33ac0654aef8333 # v8.0.2
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Fetch the last result
        id: last
        run: |
          runs=$(gh run list --workflow scheduled.yml --branch "$GITHUB_REF_NAME" \
            --status completed --limit 5 --json databaseId --jq '.[].databaseId')
          for run in $runs; do
            if gh run download "$run" --name report --dir "$RUNNER_TEMP/last"; then
              echo "results=$RUNNER_TEMP/last/results.json" >> "$GITHUB_OUTPUT"
              break
            fi
          done
        env:
          GH_TOKEN: ${{ github.token }}
      - run: |
          crossload report "$RUNNER_TEMP"/shards/*.json ${LAST:+--against "$LAST"} \
            --json "$RUNNER_TEMP/report/results.json" --html "$RUNNER_TEMP/report/report.html" \
            --markdown "$GITHUB_STEP_SUMMARY"
        env:
          LAST: ${{ steps.last.outputs.results }}
      - name: Find what broke it
        if: ${{ failure() }}
        run: |
          crossload triage "$RUNNER_TEMP/report/results.json" ${LAST:+--against "$LAST"} \
            --max-disk 6GB --output "$RUNNER_TEMP/report/issue.md"
        env:
          LAST: ${{ steps.last.outputs.results }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: ${{ !cancelled() }}
        with:
          name: report
          path: ${{ runner.temp }}/report
          overwrite: true

  # The only job that may write. It runs none of the code under test.
  issue:
    name: issue
    needs: [report, sweep, newest]
    if: ${{ !cancelled() && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch) }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
      actions: write # to keep the schedule on
      issues: write # to open, update and close the issue
    steps:
      - uses: actions/download-artifact@9000827ccba6bdab643e8b6fd33ac0654aef8333 # v8.0.2
        with:
          pattern: report
          merge-multiple: true
      - run: |
          # GitHub turns a schedule off after 60 days without activity. This counts as some.
          gh api --method PUT "repos/$GH_REPO/actions/workflows/scheduled.yml/enable"
          number=$(gh issue list --app github-actions --label "$LABEL" --json number --jq '.[0].number // empty')
          if [ "$RESULT" = success ] && [ "$SWEEP" = success ] && [ "$NEWEST" = success ]; then
            if [ -n "$number" ]; then gh issue close "$number" --comment "It passes again: $RUN"; fi
            exit 0
          fi
          if [ ! -f issue.md ] && [ "$RESULT" != success ]; then echo "The run did not finish. Its log says why." > issue.md; fi
          if [ "$SWEEP" != success ]; then printf '\nThe sweep tests did not pass.\n' >> issue.md; fi
          if [ "$NEWEST" != success ]; then printf '\nThe tests fail with the newest dependencies.\n' >> issue.md; fi
          printf '\nThe log, and the full report as an artifact: %s\n' "$RUN" >> issue.md
          if [ -n "$number" ]; then
            gh issue edit "$number" --body-file issue.md
          else
            gh label create "$LABEL" --force
            gh issue create --label "$LABEL" --title "The scheduled run fails" --body-file issue.md
          fi
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          LABEL: scheduled-run
          RESULT: ${{ needs.report.result }}
          SWEEP: ${{ needs.sweep.result }}
          NEWEST: ${{ needs.newest.result }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
