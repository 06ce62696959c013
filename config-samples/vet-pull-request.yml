# Reviews each pull request, comments on it, and fails on a serious finding.
#
# 1. Copy this file to .github/workflows/, .gitea/workflows/ or .forgejo/workflows/.
# 2. Set the secret ANTHROPIC_API_KEY.
# 3. Replace OWNER/roba@COMMIT with your copy of roba. On Gitea and Forgejo, write its whole URL:
#    https://forge.example.com/OWNER/roba@COMMIT
name: vet

on:
  pull_request:
    # A new base branch is `edited`, and changes both the diff and the rules.
    types: [opened, synchronize, reopened, edited]
  # A merge queue waits for each required check. Gitea and Forgejo have no such event.
  merge_group:

# A new push ends the review of the one before.
concurrency:
  group: vet-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

permissions:
  contents: read
  pull-requests: write

jobs:
  # Give this job no `if`: a skipped job counts as a passed check.
  vet:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/roba@COMMIT
        with:
          max-severity: HIGH
          args: --time-budget 20m
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
