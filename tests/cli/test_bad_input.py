import os
import shlex

import pytest

from roba.system.files import MIB


def refuses(roba, outcome, code, message):
    outcome.fails(code, message)
    assert (outcome.out, outcome.err.count("\n"), roba.model.requests) == ("", 1, [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "there is no prompt"),
        ("-", "stdin is empty"),
        ("--profile nope q", "unknown profile `nope`"),
        ("--profile '' q", "--profile was given an empty NAME"),
        ("-c '' q", "--continue was given an empty ID"),
        ("-f ''", "--file was given an empty PATH"),
        ("-f gone.md", "gone.md: No such file"),
        ("-f blank", "is empty"),
        ("-f blank q", "conflicts with --file"),
        ("-e", "needs a terminal"),
        ("--prepend gone.md q", "--prepend: cannot read"),
        ("--attach binary q", "binary or not UTF-8"),
        ("--attach huge q", "larger than the limit of 10 MiB"),
        ("--git-diff q", "needs a git repository"),
        ("-C gone q", "cannot enter `gone`"),
        ("--max-turns many q", "--max-turns must be a whole number"),
        ("--var A=1 --var B q", "found 'B'"),
        ("--readonly --full-auto q", "--readonly and --full-auto conflict"),
        ("-w --no-worktree q", "--worktree and --no-worktree conflict"),
        ("--writeable q", "--writable"),
        ("review", "Usage: roba review <pr>"),
    ],
)
def test_a_bad_command_is_exit_64_with_one_line(roba, line, message):
    roba.write("blank", "\n")
    roba.write("binary", b"\x89PNG\0")
    os.truncate(roba.write("huge"), 10 * MIB + 1)
    refuses(roba, roba(*shlex.split(line)), 64, message)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("model = opus", "is not valid TOML"),
        ("modle = 'opus'", "Did you mean `model`?"),
        ("json_schema = 'gone.json'", "gone.json"),
        ("alias.r.flags = ['--max-turns 5']", "`flags` in [alias.r]: No such option"),
        ("alias.r.flags = ['stray']", "`stray` is not a flag that an alias can set"),
        ("alias.r.flags = ['-C', '/']", "`-C` is not a flag that an alias can set"),
        ("alias.r.flags = ['--profile=nope']", "`--profile` in [alias.r]: unknown profile"),
        ("alias.r.template = '$(oops'", "is not closed"),
    ],
)
def test_a_bad_config_is_exit_78_with_one_line(roba, config, message):
    roba.write("roba.toml", config)
    refuses(roba, roba("r", "q"), 78, message)


def test_a_bad_variable_is_exit_78(roba):
    refuses(roba, roba("q", env={"ROBA_TIMEOUT": "soon"}), 78, "ROBA_TIMEOUT is 'soon'")


def test_a_missing_claude_is_found_before_a_template_command_runs(roba):
    roba.user_config("alias.a.template = '$(touch ran)'")
    roba("a", env={"ROBA_CLAUDE_BIN": "/no/claude"}).fails(78, "/no/claude")
    assert not roba.has("ran")


def test_a_failing_template_command_is_named_with_its_stderr(roba):
    roba.program("gh", "echo 'no such pull request' >&2; exit 3")
    message = "`$(gh pr diff ${pr})` ended with status 3: no such pull request"
    refuses(roba, roba("review", "42"), 1, message)


def test_the_time_limit_covers_a_template_command(roba):
    roba.user_config("alias.a.template = '$(sleep 600)'")
    refuses(roba, roba("a", "--timeout", "1"), 4, "--timeout")


def test_binary_stdin_is_refused(roba):
    refuses(roba, roba("q", stdin=b"\x7fELF\0"), 64, "stdin is binary")


def test_the_error_of_an_alias_that_asks_for_json_is_an_envelope(roba):
    roba.user_config("stream = true\n[alias.a]\nflags = ['--json']\nargs = ['x']\ntemplate = 'q'")
    assert roba("a").error["kind"] == "usage"


@pytest.mark.parametrize("locale", ["C.UTF-8", "C", "xx_XX.not-installed"])
def test_spaces_and_accents_reach_the_model_in_an_ascii_locale_too(roba, model, locale):
    env = {"LANG": locale, "LC_ALL": locale}
    config = """
        prepend = ["règles été.md"]
        [alias."résumé"]
        template = "déjà ${1} $(echo où ${1})"
    """
    roba.write("mon café/roba.toml", config)
    roba.write("mon café/règles été.md", "règle")
    assert roba("-C", "mon café", "résumé", "à b", stdin="tuyau né", env=env).ok
    assert "règle\n\ntuyau né\n\ndéjà à b où à b" in model.first.text


def test_a_read_only_home_serves_a_run_and_refuses_a_write(roba):
    roba.home.chmod(0o555)
    assert roba.unprivileged("q").ok.out == "scripted answer\n"
    roba.unprivileged("profile", "init").fails(78, "cannot write", "Permission denied")


def test_a_python_that_is_held_to_ascii_is_told_how_to_read_an_accent(roba):
    roba.write("roba.toml", 'prepend = ["règles.md"]')
    roba.write("règles.md", "règle")
    roba("--dry-run", "hi", env={"LC_ALL": "C", "PYTHONUTF8": "0"}).fails(64, "PYTHONUTF8=1")
