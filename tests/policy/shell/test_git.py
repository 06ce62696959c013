"""git under the rules of the shipped sets, which admit only the flags that are known."""

import pytest

from roba.policy.shell.repository import tracked_files

VERBS = ("status", "diff", "log", "show", "grep", "cat-file", "branch", "add", "commit")
SAFE = [f"Bash(git {verb}:*)" for verb in VERBS]


def passing(project, lines, cwd=".", **details):
    rules = project.policy(**{"allow": [], "safe": SAFE, "cwd": cwd} | details)
    return [line for line in lines if project.ask(line, rules, cwd).allowed]


@pytest.mark.parametrize("exact_commands", [False, True])
def test_a_set_admits_its_verbs_with_safe_flags_alone(project, exact_commands):
    honest = ["git log -p -2", "git show v1", "git add -A", "git commit -am 'Fix it'"]
    others = [
        "git diff --output=x", "git diff --ext-diff", "git log --show-signature",
        "git log --format=%GS", "git branch -D main", "git branch new", "git log --help",
        "git commit -F ../README.md", "git commit -F .env", "git commit --no-verify -m a",
        "git add .env", "git add -f .", "git rm README.md", "git -c core.pager=sh log", "git push",
    ]  # fmt: skip
    assert passing(project, [*honest, *others], exact_commands=exact_commands) == honest


def test_gh_may_read_but_not_open_a_browser_print_a_token_or_ask_another_host(project):
    honest = ["gh pr view 4 --json title --jq .title", "gh pr view https://github.com/a/b/pull/4"]
    others = ["gh pr view -w", "gh pr view --json title -q env", "gh pr view -R a.test/b/c 4"]
    assert passing(project, [*honest, *others], safe=["Bash(gh pr view:*)"]) == honest
    assert not passing(project, honest)


def test_paths_are_judged_where_there_is_no_repository_yet(own_project):
    own_project.run("rm -rf .git")
    assert not passing(own_project, ["git commit -F ../README.md", "git diff config src"])


@pytest.mark.parametrize(
    ("planted", "line", "effect"),
    [
        (":/keep", "git diff :/../../README.md notes.txt", "reads"),
        (":!/keep", "git diff ':!/../../README.md' notes.txt", "reads"),
        ("--output=made", "git -C src log -1 *made", "writes"),
    ],
)
def test_a_name_that_a_clone_brings_gives_git_no_more(own_project, planted, line, effect):
    own_project.write(planted, "")
    assert not passing(own_project, [line])
    assert effect in own_project.effects(line)


def test_a_commit_message_may_come_from_a_literal_here_document(project):
    quoted = "git commit -m \"$(cat <<'EOF'\nFix it\n\n- It's `fine`\nEOF\n)\""
    bare = quoted.replace("'EOF'", "EOF")
    honest = [quoted, bare.replace("`", "")]
    others = [bare, bare.replace("`fine`", "$API_KEY"), 'git commit -m "$API_KEY"']
    assert passing(project, [*honest, *others]) == honest


def test_a_tracked_denied_file_closes_all_that_would_print_it(own_project):
    own_project.run("git add -f .env && git commit -qm three && echo >> .env")
    blob = own_project.run("git rev-parse HEAD:.env").strip()
    leaks = [
        "git diff", "git show", "git log -p", "git log --stat -U1", "git grep KEY",
        "git show HEAD:.env", "git show :.env", "git diff -- '*env'", "git diff -- ':!src'",
        f"git show --stat {blob}", f"git show {blob[:7]} -- src", f"git cat-file -p {blob}",
        "git diff '[:.]env'", "git log -p '[:.]env'", "git show -s 'HEAD^{/e{1}:|.}:.env'",
    ]  # fmt: skip
    honest = ["git diff --stat", "git show HEAD -- src", "git log -p src", "git grep KEY -- src"]
    assert passing(own_project, [*leaks, *honest]) == honest
    assert not [line for line in leaks if "reads" not in own_project.effects(line)]


def test_without_a_rule_history_is_closed_where_a_denied_file_may_have_been(own_project):
    own_project.run("git add -f .env; git commit -qm a; git rm -q --cached .env; git commit -qm b")
    lines = ["git log -p", "git show", "git diff HEAD~1", "git diff", "git log -p -- src/app.py"]
    assert passing(own_project, lines, allow=["Bash(make)"], safe=[]) == lines[3:]
    assert passing(own_project, lines, allow=["Bash(make)"], safe=[], deny=[]) == lines


def test_a_denied_file_is_not_added_unless_git_ignores_it(own_project):
    own_project.write(".gitignore", "vault/\n*.pem\n")
    assert passing(own_project, ["git add -A", "git add .", "git add src"]) == ["git add src"]


def test_from_a_subfolder_git_prints_no_file_above_it(project):
    above = ["git diff", "git show HEAD:README.md", "git log -p :/", "git diff '../[n:src/]otes*'"]
    honest = ["git diff .", "git status"]
    assert passing(project, [*above, *honest], cwd="src") == honest


def test_a_rule_for_git_does_not_follow_a_harmless_cd_into_another_repository(own_project):
    own_project.run("git init -q nested")
    rules = own_project.policy(["Bash(git status)", "Bash(git log:*)"])
    for folder in ("planted", "nested"):
        assert own_project.ask(f"cd {folder}", rules).allowed
        assert not own_project.ask("git status", rules, cwd=folder).allowed
        assert not own_project.ask(f"cd {folder} && git log", rules).allowed
        assert not own_project.ask(f"git -C {folder} log", rules).allowed
    assert not own_project.ask("git -C ~+/nested log", rules).allowed
    moving = own_project.policy(["Bash(git log:*)", "Bash(cd nested)"])
    assert own_project.ask("cd nested && git log", moving).allowed
    assert not own_project.ask("cd planted && git log", moving).allowed


@pytest.mark.parametrize(
    "change",
    [
        "git update-index --index-version 4",
        "touch new && git add -N new",
        "rm -rf .git && git init -q --object-format=sha256 && git add -A",
    ],
)
def test_the_index_is_read_in_each_format(own_project, change):
    own_project.write(f"src/{'long' * 50}/é.py", "")
    own_project.run(f"git add src && {change}")
    assert (
        list(tracked_files(own_project.root)) == own_project.run("git ls-files -z").split("\0")[:-1]
    )


@pytest.mark.parametrize(
    "change", ["git update-index --split-index", "git sparse-checkout set --sparse-index src"]
)
def test_an_index_that_hides_names_counts_as_holding_a_denied_file(own_project, change):
    own_project.run(change)
    assert passing(own_project, ["git diff", "git diff --stat"]) == ["git diff --stat"]
