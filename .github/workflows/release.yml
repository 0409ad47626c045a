name: golden models of a release

on:
  workflow_dispatch:
    inputs:
      release:
        description: The release, such as stable-baselines3==2.9.2
        required: true

permissions:
  contents: read

jobs:
  golden:
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      # No credentials are left in the checkout while the release's own code runs.
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          enable-cache: true
          cache-dependency-glob: matrix/locks/*.txt
      - id: install
        run: uv tool install .
      - run: |
          crossload golden add --release "$RELEASE"
          crossload golden verify
          git switch --create "golden/${RELEASE/==/-}"
          git add matrix golden_models
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "Add golden models of $RELEASE"
        env:
          RELEASE: ${{ inputs.release }}
      - id: pull-request
        run: |
          gh auth setup-git
          git push --set-upstream origin HEAD
          gh pr create --fill --body "Run tox on this branch, and explain any new outcome in matrix/expected.toml."
        env:
          GH_TOKEN: ${{ github.token }}
