import pytest

from tests.policy.asking import allows, ask, policy

GIT = policy(["Bash(git:*)"])
GIT_AND_WRITING = policy(["Bash(git:*)", "Bash(cd:*)"], ["Read(.env)"], writable=True)
ALL_BUT = policy(["Bash"], ["Bash(rm:*)", "Bash(git push:*)"])


@pytest.mark.parametrize(
    "line",
    [
        "git",
        "  git status\n",
        "'git' \"log\" --format='%h; $(x)'",
        "git add -A && git commit -m 'a && b' || git status",
        "git log | git stripspace; (git status)",
        "git log $(git merge-base a b)..HEAD -- *.py",
        "git show HEAD@{1} HEAD^{tree} HEAD~2",
        'git commit -m "two\nlines, café, \\$5"',
        "git commit -F - <<'EOF'\n$(not run)\nEOF",
        "git log \\\n  --oneline # a comment",
        "git log 2>/dev/null >&2 2>&1",
        "git apply < fix.patch",
        "for name in a b; do git log $name; done",
        "if git diff --quiet; then git status; fi",
    ],
)
def test_ordinary_uses_of_an_allowed_program_pass(line):
    assert ask(GIT, "Bash", line).reason == "allowed by Bash(git:*) [CLI]"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "cat ../file",
        "gitk",
        "./git status",
        "'git status'",
        "git status && touch x",
        "git status\ntouch x",
        "git status & touch x",
        'git log "$(touch x)"',
        "git log `touch x`",
        "git diff <(touch x)",
        "git log <<EOF\n$(touch x)\nEOF",
        "git log <<EOF\n`touch x`\nEOF",
        "git log ${x:-$(touch x)}",
        "git log $((x))",
        "GIT_PAGER=touch git log",
        "PATH=. ; git status",
        "for PATH in .; do git status; done",
        "git() { touch x; }",
        "env -i git status",
        "$git status",
        "git log > out",
        "git apply < ../patch",
        "git status 'unclosed",
    ],
)
def test_every_part_of_the_line_must_be_allowed(line):
    assert not allows(GIT, "Bash", line)


@pytest.mark.parametrize(
    "line",
    [
        "git\x0b",
        "{git $(git # a\n)\n git a; }",
        "git &&<<< a",
        "git ^<<-E\n\ta\n\tE\n <<<b\n",
        "git log >&'$(touch x)'",
    ],
)
def test_lines_that_a_shell_reads_otherwise_than_the_grammar_are_denied(line):
    """Each was found by fuzzing against bash and zsh."""
    assert not allows(GIT_AND_WRITING, "Bash", line)


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("git log *", "git log", "git logs"),
        ("git log:*", "git  'log' -1", "git 'log -1'"),
        ("git status", "git status", "git status -s"),
        ("git * --dry-run", "git push a --dry-run", "git push a"),
        ("ls*", "lsof", "als"),
        ("ls a?", "ls a?", "ls ab"),
        (r"rm \*.py", "rm '*.py'", "rm app.py"),
        (r'python3 -c "print\(1\)"', 'python3 -c "print(1)"', "python3 -c print"),
        (r"echo ':\)' a\\ b", r"echo ':)' a\ b", "echo ':)' a b"),
        ("CI=1 make:*", "CI=1 make test", "CI=1 CC=x make test"),
        ("make && make test", "make && make test", "make && make install"),
    ],
)
def test_a_pattern_matches_whole_words(pattern, matching, other):
    exact = policy([f"Bash({pattern})"], exact_commands=True)
    assert allows(exact, "Bash", matching)
    assert not allows(exact, "Bash", other)


def test_a_redirection_counts_as_a_use_of_the_file():
    assert allows(GIT_AND_WRITING, "Bash", "git log >> out.txt")
    for target in ("> ../a", "> ~/a", "&> .git/config", ">| roba.toml", "< .env", "> $x", "> a*"):
        assert not allows(GIT_AND_WRITING, "Bash", f"git log {target}"), target
    assert not allows(GIT_AND_WRITING, "Bash", "cd .. && git log > a")


def test_a_path_denial_binds_the_redirections_of_an_open_shell():
    assert not allows(policy(deny=["Read(.env)"], full_auto=True), "Bash", "wc < .env")


@pytest.mark.parametrize(
    "line",
    [
        "rm a",
        "ls; /bin/rm a",
        "r''m a",
        "\\rm a",
        "X=1 rm a",
        "echo $(rm a)",
        "sudo -u me timeout 5 rm a",
        "ls | xargs rm",
        "find . -exec rm {} +",
        "bash -c 'ls && rm a'",
        "eval r\\m a",
        "echo ls | sh",
        "x=rm; $x a",
        "git -C . push",
        "git >log push",
        "git $verb",
        "git {push,a}",
        "ls 'unclosed",
        "ls >&'$(rm a)'",
        "emulate sh -c 'rm a'",
    ],
)
def test_a_denial_sees_through_the_usual_disguises(line):
    assert not allows(ALL_BUT, "Bash", line)


@pytest.mark.parametrize(
    "line",
    [
        "rmdir a",
        "echo rm",
        "git log --grep push",
        "git commit -m 'rm a; git push'",
        "find . -name rm",
        "command -v rm",
        "timeout 5 pytest $file",
        "bash -c 'ls -l'",
        '[ -f a ] && echo "${HOME%/*}"',
    ],
)
def test_a_denial_leaves_other_commands_alone(line):
    assert allows(ALL_BUT, "Bash", line)


def test_a_denial_beats_an_allowance_and_binds_the_other_shell_tools():
    both = policy(["Bash(git push:*)", "Monitor"], ["Bash(git:*)"])
    assert not allows(both, "Bash", "git push")
    assert not allows(both, "Monitor", "git push")
    assert allows(both, "Monitor", "ls")


@pytest.mark.parametrize(
    "line",
    [
        "git " + "a" * 2**20,
        "git " + "$(git " * 300 + ")" * 300,
        "git;" * 3000,
        "eval " * 300 + "ls",
    ],
    ids=["long", "deep", "many", "wrapped"],
)
def test_an_outsized_line_is_denied(line):
    assert not allows(policy(["Bash(git:*)", "Bash(eval:*)"], ["Bash(rm:*)"]), "Bash", line)


def test_a_wrapped_command_may_have_thousands_of_arguments():
    files = " ".join(f"tests/test_{number}.py" for number in range(3000))
    assert allows(ALL_BUT, "Bash", f"timeout 60 pytest {files}")
    assert ask(ALL_BUT, "Bash", f"timeout 60 pytest {files} && rm a").rule == "Bash(rm:*)"
    assert "1,000 ways" in ask(ALL_BUT, "Bash", "sudo " + "git " * 600).reason
