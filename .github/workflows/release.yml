name: golden models of a release

on:
  workflow_dispatch:
    inputs:
      release:
        description: The release, such as stable-baselines3==2.9.2
        required: true

permissions:
  contents: read

concurrency:
  group: release-${{ inputs.release }}

env:
  # PyPI's build of torch for Linux brings 5 GB of CUDA libraries, and a runner has 14 GB of disk.
  UV_TORCH_BACKEND: cpu

jobs:
  golden:
    name: save golden models
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      added: ${{ steps.add.outputs.added }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # with the tags, which a version may come from
          persist-credentials: false
      - uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
        with:
          enable-cache: false
      - id: install
        run: uv tool install .
      - id: add
        run: |
          crossload golden add --release "$RELEASE"
          crossload golden verify
          mkdir "$RUNNER_TEMP/new"
          git ls-files -z --others --modified --exclude-standard matrix golden_models |
            xargs -0 -r cp --parents -t "$RUNNER_TEMP/new"
          if [ -d "$RUNNER_TEMP/new/golden_models" ]; then echo "added=true" >> "$GITHUB_OUTPUT"; fi
        env:
          RELEASE: ${{ inputs.release }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: ${{ steps.add.outputs.added }}
        with:
          name: golden-models
          path: ${{ runner.temp }}/new
          include-hidden-files: true
          overwrite: true

  # The only job that may write. It runs none of the release's code.
  pull-request:
    name: open a pull request
    needs: golden
    if: ${{ needs.golden.outputs.added }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: write # to start the tests on it
      contents: write # to push a branch
      pull-requests: write # to open the pull request
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@9000827ccba6bdab643e8b6fd33ac0654aef8333 # v8.0.2
        with:
          name: golden-models
          path: ${{ runner.temp }}/new
      - run: |
          cp -R "$RUNNER_TEMP"/new/* .
          git switch --create "golden/${RELEASE/==/-}"
          git add matrix golden_models
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "Add golden models of $RELEASE"
          gh auth setup-git
          git push --force --set-upstream origin HEAD
          gh pr create --title "Add golden models of $RELEASE" \
            --body "Run tox on this branch, and explain any new outcome in matrix/expected.toml."
          # A pull request that is opened with GITHUB_TOKEN runs no workflow by itself.
          gh workflow run tests.yml --ref "golden/${RELEASE/==/-}"
        env:
          GH_TOKEN: ${{ github.token }}
          RELEASE: ${{ inputs.release }}
