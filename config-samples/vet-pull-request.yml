# A GitHub workflow that reviews each pull request and comments on it. Copy it to
# .github/workflows/, and set the secret ANTHROPIC_API_KEY and the variable ROBA_URL, which is
# where your copy of roba lives: git+https://example.com/you/roba@COMMIT
name: vet

on: pull_request

# A new push ends the review of the one before.
concurrency:
  group: vet-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions: {}

env:
  ROBA_URL: ${{ vars.ROBA_URL }}

jobs:
  vet:
    # Neither a fork's pull request nor Dependabot's gets the secrets of Actions. GitHub counts a
    # skipped job as a passed check, so these need a person's review.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: pipx install "roba[claude] @ $ROBA_URL"
      # The title and the body go through variables, so the shell never reads them as code.
      - name: Review
        shell: bash
        run: >-
          roba vet --base "$BASE" --head "$HEAD" --task="$TITLE. $BODY" --max-severity HIGH
          --time-budget 20m --max-chars 250000 | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          TITLE: ${{ github.event.pull_request.title }}
          BODY: ${{ github.event.pull_request.body }}
      - name: Report
        if: ${{ !cancelled() }}
        run: roba vet runs show latest --json > "$RUNNER_TEMP/vet.json"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: vet
          path: ${{ runner.temp }}/vet.json
          overwrite: true

  # The job that can write has neither the checkout nor the model's key.
  post:
    needs: vet
    if: ${{ !cancelled() && needs.vet.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: vet
      - run: pipx install "roba @ $ROBA_URL"
      - name: Post
        run: roba vet post vet.json --pr "$PR"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}

# On another forge, let reviewdog post. Its default filter would drop every finding that is not on
# an added line, and the notice that a review is incomplete:
#   roba vet runs show latest --format rdjson |
#     reviewdog -f=rdjson -filter-mode=nofilter -reporter=gitlab-mr-discussion
