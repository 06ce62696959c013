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
        BASE: ${{ github.event.pull_request.base.sha }}
        HEAD: ${{ github.event.pull_request.head.sha }}
        TITLE: ${{ github.event.pull_request.title }}
        BODY: ${{ github.event.pull_request.body }}
      run: |
        : "${HEAD:?this action needs a pull_request event}"
        roba="$RUNNER_TEMP/roba/bin/roba"
        ROBA_RECORD_DIR=$(mktemp -d "$RUNNER_TEMP/vet.XXXXXX")
        export ROBA_RECORD_DIR
        read -r -d '' -a more <<<"$ARGS" || true
        status=0
        "$roba" vet --base "$BASE" --head "$HEAD" --task="$TITLE. $BODY" --max-chars 250000 \
          ${MAX_SEVERITY:+--max-severity "$MAX_SEVERITY"} "${more[@]}" |
          tee -a "$GITHUB_STEP_SUMMARY" || status=$?
        echo "status=$status" >>"$GITHUB_OUTPUT"
        if "$roba" vet runs show latest --json >"$ROBA_RECORD_DIR/report.json" 2>/dev/null; then
          echo "report=$ROBA_RECORD_DIR/report.json" >>"$GITHUB_OUTPUT"
          [[ $POST == true ]] || "$roba" vet runs show latest --format github
        fi

    - name: Post
      if: inputs.post == 'true' && steps.review.outputs.report != ''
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
