name: crossload
description: Loads the models that past releases saved into the working tree, and compares them.

inputs:
  task:
    description: >-
      `gate` checks a change. `weekly` does so with the newest dependencies, and `issue` reports
      on that. `golden` saves a release's models, and `pull-request` adds them. `check` checks
      the models of crossload.toml.
    default: gate
  arguments:
    description: More arguments for `crossload run` or `check`, such as `-m LABEL` or `--shard 1/3`.
    default: ""
  working-directory:
    description: The project's folder.
    default: .
  name:
    description: The gate's workflow, less `.yml`. The others end in `-weekly` and `-release`.
    default: crossload
  environment:
    description: For `golden`, the environment that has the working tree.
    default: dev
  result:
    description: For `issue`, the result of the job that ran `weekly`.
    default: ""
  release:
    description: For `pull-request`, the output of the job that ran `golden`.
    default: ""

outputs:
  release:
    description: The tag whose models `golden` saved, if any were new.
    value: ${{ steps.golden.outputs.release }}

runs:
  using: composite
  steps:
    # The tasks `issue` and `pull-request` may write, so they install and run nothing.
    - if: ${{ inputs.task != 'issue' && inputs.task != 'pull-request' }}
      uses: astral-sh/setup-uv@68559e99cc807c1eb7e9238fd43a15bba460eec2 # v10.3.3
      with:
        enable-cache: ${{ inputs.task != 'golden' }}
        prune-cache: true
        cache-dependency-glob: |
          ${{ inputs.working-directory }}/matrix/locks/*
          ${{ inputs.working-directory }}/*.lock
          ${{ inputs.working-directory }}/requirements*.txt
    - id: install
      if: ${{ inputs.task != 'issue' && inputs.task != 'pull-request' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        if [ -f "$GITHUB_ACTION_PATH/pyproject.toml" ]; then CROSSLOAD=$GITHUB_ACTION_PATH; fi
        more=()
        if grep -qs s3:// crossload.toml pyproject.toml; then more=(--with s3fs); fi
        uv tool install "${CROSSLOAD:?is empty. Run crossload init --source URL}" "${more[@]}"
      env:
        # For a copy of this action. Never give the bare name, which on PyPI is another project's.
        CROSSLOAD: ""

    # The store has the past releases' environments, and the models that they saved.
    - id: key
      if: ${{ inputs.task == 'gate' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        key=$({
          git ls-files --stage matrix ':!matrix/expected.toml'
          find "$GITHUB_ACTION_PATH" -type f \( -name '*.py' -o -name action.yml \) -print0 | sort -z | xargs -0 cat
          echo "${ImageOS:-} ${ImageVersion:-} $ARGUMENTS"
        } | git hash-object --stdin)
        echo "key=$key" >> "$GITHUB_OUTPUT"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
    - id: restore
      if: ${{ inputs.task == 'gate' }}
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/store
        key: ${{ inputs.name }}-${{ steps.key.outputs.key }}
    - id: gate
      if: ${{ inputs.task == 'gate' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        read -ra arguments <<< "$ARGUMENTS"
        echo "artifact=$NAME-report${ARGUMENTS//[^A-Za-z0-9]/-}" >> "$GITHUB_OUTPUT"
        crossload run "${arguments[@]}" --annotations --markdown "$GITHUB_STEP_SUMMARY" \
          --json "$RUNNER_TEMP/report/results.json" --html "$RUNNER_TEMP/report/report.html"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        CROSSLOAD_STORE: ${{ runner.temp }}/store
        NAME: ${{ inputs.name }}
        # PyPI's build of torch for Linux brings 5 GB of CUDA libraries, and a runner has 14 GB.
        UV_TORCH_BACKEND: cpu
    - if: ${{ !cancelled() && steps.gate.outputs.artifact && steps.restore.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/store
        key: ${{ inputs.name }}-${{ steps.key.outputs.key }}

    - id: check
      if: ${{ inputs.task == 'check' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        read -ra arguments <<< "$ARGUMENTS"
        echo "artifact=$NAME-report${ARGUMENTS//[^A-Za-z0-9]/-}" >> "$GITHUB_OUTPUT"
        crossload check "${arguments[@]}" --markdown "$GITHUB_STEP_SUMMARY" \
          --json "$RUNNER_TEMP/report/results.json" --html "$RUNNER_TEMP/report/report.html"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        NAME: ${{ inputs.name }}
        UV_TORCH_BACKEND: cpu

    - id: last
      if: ${{ inputs.task == 'weekly' }}
      shell: bash
      run: |
        runs=$(gh run list --workflow "$NAME-weekly.yml" --branch "$GITHUB_REF_NAME" \
          --status completed --limit 5 --json databaseId --jq '.[].databaseId')
        for run in $runs; do
          if gh run download "$run" --name report --dir "$RUNNER_TEMP/last"; then break; fi
        done
      env:
        GH_TOKEN: ${{ github.token }}
        NAME: ${{ inputs.name }}
    - if: ${{ inputs.task == 'weekly' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        read -ra arguments <<< "$ARGUMENTS"
        results=$RUNNER_TEMP/report/results.json last=()
        if [ -f "$RUNNER_TEMP/last/results.json" ]; then last=(--against "$RUNNER_TEMP/last/results.json"); fi
        crossload run "${arguments[@]}" --brief --json "$results" || [ -f "$results" ]
        crossload report "$results" "${last[@]}" --markdown "$GITHUB_STEP_SUMMARY" \
          --html "$RUNNER_TEMP/report/report.html" ||
          crossload triage "$results" "${last[@]}" --max-disk 6GB --output "$RUNNER_TEMP/report/issue.md"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        UV_TORCH_BACKEND: cpu
    - if: ${{ !cancelled() && (inputs.task == 'weekly' || steps.gate.outputs.artifact || steps.check.outputs.artifact) }}
      uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
      with:
        name: ${{ steps.gate.outputs.artifact || steps.check.outputs.artifact || 'report' }}
        path: ${{ runner.temp }}/report
        overwrite: true

    - id: golden
      if: ${{ inputs.task == 'golden' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        tag=$GITHUB_REF_NAME
        # A tag that was pushed with GITHUB_TOKEN started nothing, so look for the newest one.
        if [ "$GITHUB_REF_TYPE" != tag ]; then
          tag=$(git tag --sort=-version:refname --sort=-creatordate | grep -E -m1 '^v?[0-9]+(\.[0-9]+){1,2}$') || exit 0
          if git grep -q "$(git rev-parse "$tag^{commit}")" -- golden_models ||
            git show-ref -q "origin/$NAME-golden/$tag" ||
            ! git cat-file -e "$tag:./matrix/matrix.toml" 2> /dev/null; then exit 0; fi
          git switch --detach "$tag"
        fi
        crossload golden add "$ENVIRONMENT"
        crossload golden verify
        mkdir "$RUNNER_TEMP/new"
        git ls-files -z --others --modified --exclude-standard golden_models |
          xargs -0 -r cp --parents -t "$RUNNER_TEMP/new"
        if [ -d "$RUNNER_TEMP/new/golden_models" ]; then echo "release=$tag" >> "$GITHUB_OUTPUT"; fi
      env:
        ENVIRONMENT: ${{ inputs.environment }}
        NAME: ${{ inputs.name }}
        UV_TORCH_BACKEND: cpu
    - if: ${{ steps.golden.outputs.release }}
      uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
      with:
        name: golden-models
        path: ${{ runner.temp }}/new
        include-hidden-files: true
        overwrite: true

    - if: ${{ inputs.task == 'issue' || inputs.task == 'pull-request' }}
      uses: actions/download-artifact@9000827ccba6bdab643e8b6fd33ac0654aef8333 # v8.0.2
      with:
        pattern: ${{ inputs.task == 'issue' && 'report' || 'golden-models' }}
        merge-multiple: true
        path: ${{ runner.temp }}/found
    - if: ${{ inputs.task == 'issue' }}
      shell: bash
      run: |
        # GitHub turns a schedule off after 60 days without activity. This counts as some.
        gh api --method PUT "repos/$GH_REPO/actions/workflows/$LABEL.yml/enable"
        gh workflow run "$NAME-release.yml" || echo "No release was looked for."
        number=$(gh issue list --app github-actions --label "$LABEL" --json number --jq '.[0].number // empty')
        if [ "$RESULT" = success ]; then
          if [ -n "$number" ]; then gh issue close "$number" --comment "It passes again: $RUN"; fi
          exit 0
        fi
        mkdir -p "$RUNNER_TEMP/found" && cd "$RUNNER_TEMP/found"
        if [ ! -f issue.md ]; then echo "The run did not finish. Its log says why." > issue.md; fi
        printf '\nThe log, and the full report as an artifact: %s\n' "$RUN" >> issue.md
        if [ -n "$number" ]; then
          gh issue edit "$number" --body-file issue.md
        else
          gh label create "$LABEL" --force
          gh issue create --label "$LABEL" --title "The weekly check of saved models fails" --body-file issue.md
        fi
      env:
        GH_TOKEN: ${{ github.token }}
        GH_REPO: ${{ github.repository }}
        LABEL: ${{ inputs.name }}-weekly
        NAME: ${{ inputs.name }}
        RESULT: ${{ inputs.result }}
        RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
    - if: ${{ inputs.task == 'pull-request' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        cp -R "$RUNNER_TEMP/found/golden_models" .
        git switch --create "$NAME-golden/$RELEASE"
        git add golden_models
        if git diff --cached --quiet; then exit 0; fi
        git -c user.name="github-actions[bot]" \
          -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
          commit --message "Add golden models of $RELEASE"
        gh auth setup-git
        git push --force --set-upstream origin HEAD
        gh pr create --title "Add golden models of $RELEASE" \
          --body "Once this is merged, every change must load the files that $RELEASE saves."
        # A pull request that is opened with GITHUB_TOKEN runs no workflow by itself.
        gh workflow run "$NAME.yml" --ref "$NAME-golden/$RELEASE"
      env:
        GH_TOKEN: ${{ github.token }}
        NAME: ${{ inputs.name }}
        RELEASE: ${{ inputs.release }}
