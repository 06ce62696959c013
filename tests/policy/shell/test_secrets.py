"""What commands may do beside a secret that no rule of the user's denies."""

import pytest

from roba.config.pool import load_pool
from roba.config.resolve import resolve
from roba.run.policy import policy_of
from tests.policy.shell.project import SECRET
from tests.policy.shell.test_sets import NAMES

WOULD_PRINT = r"""
cat .env
head -1 ./src/../.env
sed -n 1p config/site.pem
cd config && tail site.pem
cat config/*
grep KEY .env
grep -r KEY .env src
grep KEY config/*.pem
grep -rv nothing config
grep -r --include='*.pem' KEY config
sort < .env
diff .env README.md
find config -type f | xargs cat
find . -name '*.pem' | xargs grep KEY
timeout 5 base64 -w0 .env | base64 -d
cp .env copy.txt && cat copy.txt
""".strip().split("\n")

ORDINARY = r"""
ls -la .env config/*
test -f .env && echo there
stat .env
cat .npmrc 2>/dev/null || echo none
wc -l .env config/*
grep -n .env .gitignore
grep -rn TODO src config
grep -n TODO config/*
find config -type f | xargs grep -l TODO
find config -type f | xargs wc -l
git diff && git status --ignored && git log -p
git remote -v
git add -A
""".strip().split("\n")


def under(project, **values):
    return policy_of(resolve(load_pool(project.root, project.env), project.env, values))


@pytest.mark.parametrize("line", WOULD_PRINT)
def test_a_command_that_would_print_a_secret_is_denied(own_project, line):
    decision = own_project.ask(line, under(own_project, permissions=NAMES, writable=True))
    assert (decision.allowed, decision.rule) == (False, "Read(<secrets>)")
    assert SECRET in own_project.run(line)


@pytest.mark.parametrize("rule", ["Bash", "Bash(cat:*)"])
def test_a_rule_for_the_command_does_not_let_it_through_but_one_for_the_file_does(project, rule):
    assert not project.ask("cat README.md .env", under(project, allow_tool=[rule])).allowed
    assert project.ask("cat .env", under(project, allow_tool=[rule, "Read(.env)"])).allowed


def test_where_any_command_may_run_the_shell_can_load_a_secret(project):
    line = "export $(grep -v '^#' .env | xargs) && make test"
    assert project.ask(line, under(project, allow_tool=["Bash"])).allowed


def test_ordinary_commands_run_beside_a_secret(project):
    rules = under(project, permissions=NAMES, writable=True)
    assert [line for line in ORDINARY if not project.ask(line, rules).allowed] == []


def test_git_prints_no_changed_secret_and_no_token(own_project):
    own_project.run("echo a=1 > .npmrc && git add .npmrc && git commit -qm npm")
    lines = ["git diff", "cat .npmrc", "git stash", "git remote -v"]

    def denied():
        rules = under(own_project, permissions=NAMES, writable=True)
        return [line for line in lines if not own_project.ask(line, rules).allowed]

    assert denied() == []
    own_project.run(f"echo t={SECRET} >> .npmrc; git remote add o https://u:{SECRET}@example.com/r")
    assert {"git diff", "cat .npmrc", "git remote -v"} <= set(denied())
    assert own_project.ask("git diff -- notes.txt", under(own_project, permissions=NAMES)).allowed


def test_an_include_also_matches_the_path_as_it_does_on_macos(project):
    assert not project.ask("grep -r --include='*config*' KEY .").allowed


def test_a_secret_that_the_line_may_make_is_not_printed(project):
    rules = under(project, permissions=NAMES)
    assert project.ask("make setup && cat new.env", rules).rule == "Read(<secrets>)"
