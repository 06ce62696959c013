name: roba vet
description: Review a pull request with one model, verify with another, and post the findings.

inputs:
  args:
    description: More arguments for `roba vet`, split at white space, such as `--panel`.
    default: ""
  max-severity:
    description: Fail on a finding of this severity or worse. Empty leaves it to `.roba/vet.toml`.
    default: HIGH
  post:
    description: Whether to comment on the pull request. With `false`, the lines get annotations.
    default: "true"
  token:
    description: For posting. The review itself does not get it.
    default: ${{ github.token }}

outputs:
  report:
    description: The file of the JSON report. Empty if no review took place.
    value: ${{ steps.review.outputs.report }}

runs:
  using: composite
  steps:
    # With -I, Python imports nothing from the checkout.
    - name: Install
      shell: bash
      run: |
        python3 -I -m venv "$RUNNER_TEMP/roba"
        "$RUNNER_TEMP/roba/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[claude,providers]"

    # The title and the body go through variables, so the shell never reads them as code.
    - name: Review
      id: review
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        MAX_SEVERITY: ${{ inputs.max-severity }}
        POST: ${{ inputs.post }}
        BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        HEAD: ${{ github.event.pull_request.head.sha }}
        TITLE: ${{ github.event.pull_request.title }}
        BODY: ${{ github.event.pull_request.body }}
        HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        QUEUE_HEAD: ${{ github.event.merge_group.head_sha }}
      run: |
        roba="$RUNNER_TEMP/roba/bin/roba"
        if [[ -n $HEAD ]]; then
          # The branch, and not the event's commit: a re-run must see a dismissal merged since.
          change=(--base "refs/remotes/origin/$BASE_BRANCH" --head "$HEAD" --task="$TITLE. $BODY")
        elif [[ -n $QUEUE_HEAD ]]; then
          change=(--base "$QUEUE_BASE" --head "$QUEUE_HEAD")
          POST=false  # a merge group has no pull request of its own
        else
          echo "::error::This action needs a pull_request or merge_group event."
          exit 64
        fi
        read -r -d '' -a more <<<"$ARGS" || true
        ROBA_RECORD_DIR=$(mktemp -d "$RUNNER_TEMP/vet.XXXXXX")
        export ROBA_RECORD_DIR
        report="$ROBA_RECORD_DIR/report.json"
        status=0
        "$roba" vet "${change[@]}" ${MAX_SEVERITY:+--max-severity "$MAX_SEVERITY"} "${more[@]}" \
          --format json >"$report" || status=$?
        echo "status=$status" >>"$GITHUB_OUTPUT"

        if [[ -n $HEAD && ($HEAD_REPOSITORY != "$GITHUB_REPOSITORY" || $GITHUB_ACTOR == 'dependabot[bot]') ]]; then
          if [[ $status == 2 || $status == 78 ]]; then
            why="Not reviewed: a pull request from a fork or from Dependabot gets no secrets, so there is no key for the model. A maintainer can push its commits to a branch of this repository."
            echo "::error::$why"
            echo "$why" >>"$GITHUB_STEP_SUMMARY"
            POST=false  # its token cannot write either
          fi
        fi
        if [[ -s $report ]]; then
          echo "report=$report" >>"$GITHUB_OUTPUT"
          echo "post=$POST" >>"$GITHUB_OUTPUT"
          "$roba" vet runs show "$report" --max-chars 250000 | tee -a "$GITHUB_STEP_SUMMARY"
          [[ $POST == true ]] || "$roba" vet runs show "$report" --format github
        fi

    - name: Post
      if: steps.review.outputs.post == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        REPORT: ${{ steps.review.outputs.report }}
      run: '"$RUNNER_TEMP/roba/bin/roba" vet post "$REPORT"'

    - name: Verdict
      shell: bash
      env:
        STATUS: ${{ steps.review.outputs.status }}
      run: exit "$STATUS"
