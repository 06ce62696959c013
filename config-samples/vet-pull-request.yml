# A GitHub workflow that reviews each pull request and annotates its lines. Copy it to
# .github/workflows/, and set the secret ANTHROPIC_API_KEY and the variable ROBA_URL, which is
# where your copy of roba lives: git+https://example.com/you/roba@COMMIT
name: vet

on: pull_request

permissions:
  contents: read

jobs:
  vet:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: pipx install "roba[claude] @ $ROBA_URL"
        env:
          ROBA_URL: ${{ vars.ROBA_URL }}
      # The title and the body go through variables, so the shell never reads them as code.
      - name: Review
        run: >-
          roba vet --base "$BASE" --head "$HEAD" --task "$TITLE. $BODY"
          --format github --max-severity HIGH --time-budget 20m
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          TITLE: ${{ github.event.pull_request.title }}
          BODY: ${{ github.event.pull_request.body }}
