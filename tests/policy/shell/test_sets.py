"""What the shipped sets admit together, and the look-alikes that they do not."""

import pytest

from roba.config.pool import load_pool
from roba.config.resolve import resolve
from roba.policy.policy import build_policy
from tests.policy.shell.project import DENIED

NAMES = ["git-sync", "gh-read", "python", "node", "rust", "go", "ruby", "jvm", "make", "scripts"]

ORDINARY = r"""
bun test src
bun run --filter api lint
pnpm --filter web test
pnpm -r typecheck
pnpm -C src exec tsc --noEmit
yarn workspace web vitest run
npm -w web run build
npx playwright test
./node_modules/.bin/eslint .
source .venv/bin/activate && pytest -q > out.txt && git status
PYTHONPATH=src uv run --frozen --extra dev python3 -m pytest
poetry run black .
python -m ruff check setup.py
cargo +nightly fmt
go run ./cmd/tool
bundle exec rspec
./gradlew :app:test
make -j4 -C src test
mise run test:upload
uv run python -c 'print(1)'
mkdir -p docs/api && touch docs/api/index.md
cp README.md src/ && mv notes.txt src/notes.md
mv src/lib src/helpers
rm data.json
rm -rf build
git mv notes.txt notes.md
git rm -r src/lib
git checkout -b fix main
git switch main && git log -1
git checkout main
git branch -m better
git stash && pytest | tail -3; git stash pop
git fetch origin && git rebase origin/main
gh -R a/b pr view 1
gh pr --repo a/b list
gh api repos/a/b/pulls/1/comments --paginate --jq '.[].body'
gh api graphql -f query='{ viewer { login } }'
""".strip().split("\n")

LOOK_ALIKES = r"""
pnpm --filter web publish
pnpm --filter test publish
pnpm --filter web add vitest
pnpm -C .. test
npm --prefix /tmp test
npx -y cowsay
npx pytest
npx playwright install
bun run deploy
npm run deploy
pnpm --filter web run release
yarn run docs:publish
bun run git push
yarn workspace web npm publish
uv run --with requests pytest
uv run pip install a
python -m pip install a.py
python ../a.py
source ../venv/bin/activate
source tool
PATH=. pytest
NODE_OPTIONS=--require=a npm test
go run example.com/a@latest
make test install
make docker-push
make -C.. test
make --eval=a:
./gradlew build publish
mkdir ../made
mkdir .git/hooks/made
touch roba.toml
touch away/made
cp .env copy
cp -r config copy
cp link.txt copy
cp notes.txt link.txt
cp notes.txt .env
cp -s notes.txt copy
cp notes.txt -t ..
cp planted/HEAD src && cd src && git status
mv .env plain
mv vault plain
mv src .claude
mv src a && mv a b
mkdir a && touch a/b && mv a c
rm .env
rm -rf .
rm -rf src
rm -rf config
rm *.txt
rm .gitignore && git add -A
git rm -f notes.txt
git rm '*.toml'
git mv notes.txt roba.toml
git checkout .
git checkout notes.txt
git checkout src
git checkout -- notes.txt
git checkout main notes.txt
git checkout -f main
git checkout -B main v1
git switch --discard-changes main
git switch main && cat notes.txt
git switch main && echo a > notes.txt
git stash drop
git stash clear
git stash -u
git branch -M main
git branch -D main
git fetch planted
git fetch origin main:main
git rebase --exec ./tool main
gh -R a/b pr merge 1
gh -R example.com/a/b pr view
gh api repos/a/b/issues -f title=a
gh api graphql -f query='mutation { a }'
gh api graphql -F query=@.env
""".strip().split("\n")


def under(project, names=NAMES, **values):
    values = {"permissions": names, "writable": True, "deny_tool": DENIED} | values
    config = resolve(load_pool(project.root, project.env), project.env, values)
    return build_policy(config.settings, project.home)


def test_ordinary_work_passes_and_needs_no_second_approval(project):
    rules = under(project)
    decisions = {line: project.ask(line, rules) for line in ORDINARY}
    assert {line: each.reason for line, each in decisions.items() if not each.checked_whole} == {}


def test_no_look_alike_passes(project):
    rules = under(project)
    decisions = {line: project.ask(line, rules) for line in LOOK_ALIKES}
    assert [line for line, each in decisions.items() if each.allowed] == []
    assert [line for line, each in decisions.items() if "not be checked" in each.reason] == []


@pytest.mark.parametrize("line", ["mkdir made", "rm notes.txt", "git stash", "git switch main"])
def test_no_file_changes_without_leave_to_write(project, line):
    assert not project.ask(line, under(project, writable=False)).allowed


def test_an_edit_rule_bounds_the_file_commands(project):
    rules = under(project, writable=False, allow_tool=["Edit(docs/**)"])
    lines = ["mkdir -p docs/api", "cp notes.txt docs", "mv notes.txt docs", "touch src/a.py"]
    assert [line for line in lines if project.ask(line, rules).allowed] == lines[:2]


def test_a_folder_that_git_ignores_can_be_deleted(own_project):
    own_project.write("dist/deep/app.js", "")
    assert not own_project.ask("rm -r dist", under(own_project)).allowed
    own_project.write(".gitignore", "dist/\n")
    assert own_project.ask("rm -r dist", under(own_project)).allowed


def test_a_reading_set_admits_no_verb_that_writes(project):
    assert not project.ask("git branch -m better", under(project, ["git-read"])).allowed


def test_a_users_rule_matches_as_written_and_a_denial_holds_behind_a_launcher(project):
    assert not project.ask("uv run ruff check", project.policy(["Bash(ruff:*)"])).allowed
    assert not project.ask("pdm run tox", under(project, deny_tool=["Bash(tox:*)"])).allowed
