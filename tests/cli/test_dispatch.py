import shlex

import pytest

from roba.cli.args import parser
from roba.suggest import is_one_slip_from
from tests.support.config import dry_prompt


@pytest.mark.parametrize(
    ("line", "verb", "words", "values"),
    [
        ("a -c ab12 x y", "a", "a x y", {"continue": "ab12"}),
        ("a x -c=ab12 y", "a", "a x y", {"continue": "ab12"}),
        ("-cab12 a x", "a", "a x", {"continue": "ab12"}),
        ("-qc=ab12 a", "a", "a", {"continue": "ab12", "quiet": True}),
        ("a x -c", "a", "a x", {"continue": True}),
        ("a -c 'x y' z", "a", "a 'x y' z", {"continue": True}),
        ("-qc 'x y'", "x y", "'x y'", {"continue": True, "quiet": True}),
        ("-c -", "-", "-", {"continue": True}),
        ("-c -p history", None, "", {"continue": True, "prompt": "history"}),
        ("-w review 42", "42", "42", {"worktree": "review"}),
        ("--code='a b' q", "q", "q", {"code": "a b"}),
        ("--git-log --code q", None, "", {"git_log": 5, "code": "q"}),
        ("-o=out.md a", "a", "a", {"out": "out.md"}),
        ("-p '-o=x means?'", None, "", {"prompt": "-o=x means?"}),
        ("--model cost a", "a", "a", {"model": "cost"}),
        ("--model= a --model b", "a", "a", {"model": "b"}),
        ("-- history", None, "history", {}),
        ("a -- --json -c", "a", "a --json -c", {}),
    ],
)
def test_a_command_line_is_read_as_it_was_meant(line, verb, words, values):
    argv = shlex.split(line)
    position = parser.scan(argv).verb_position
    assert (None if position is None else argv[position]) == verb
    assert parser.parse(argv)[:2] == (values, shlex.split(words))


def test_one_slip_is_a_letter_added_dropped_changed_or_swapped():
    assert all(is_one_slip_from(word, "cost") for word in ("costs", "cst", "cast", "cots", "ocst"))
    assert not any(is_one_slip_from(word, "cost") for word in ("co", "cats", "costly", "test"))


def test_a_starter_alias_puts_its_commands_output_before_the_model(roba, model):
    roba.program("gh", 'echo "the output of gh $*"')
    assert roba("review", "42").ok.out == "scripted answer\n"
    assert "the output of gh pr diff 42" in model.first.text


def test_a_piped_failure_reaches_the_model_before_the_template(roba, model):
    assert roba.shell("echo 'error: no such rule' | roba wtf").ok
    assert "error: no such rule\n\nThe output above" in model.first.text


def test_a_starter_profile_works_without_any_config(roba, model):
    roba.write("a", "old\n")
    roba.commit()
    roba.write("a", "new\n")
    assert roba("--profile", "review", "is this safe to merge?").ok
    assert "-old\n+new" in model.first.text
    assert "You are reviewing a change" in model.first.system


def test_a_session_id_in_the_middle_of_an_alias_call_resumes(roba, model):
    roba.user_config('[alias.pair]\nargs = ["a", "b"]\ntemplate = "${a} then ${b}"')
    session = roba("--json", "the first turn").ok.result["session_id"]
    assert roba("pair", "x", "-c", session[:8], "y", "--json").ok.result["session_id"] == session
    assert "the first turn" in model.last.text
    assert "x then y" in model.last.text


@pytest.mark.parametrize("line", ["--readonly fix 42", "fix --readonly 42", "fix 42 --readonly"])
def test_a_typed_flag_beats_an_aliass_wherever_it_stands(roba, line):
    roba.user_config('[alias.fix]\nflags = ["--full-auto"]')
    argv = roba(*line.split(), "--dry-run", "--json").ok.result["argv"]
    assert "--tools=Read,Glob,Grep" in argv


@pytest.mark.parametrize(
    ("argv", "prompt"),
    [
        (["hello"], "hello"),
        (["review 42"], "review 42"),
        (["-p", "history"], "history"),
        (["--", "review"], "review"),
        (["r", "history", "of", "this"], "history of this"),
    ],
)
def test_what_names_no_verb_is_a_prompt(roba, argv, prompt):
    assert dry_prompt(roba("--dry-run", *argv)) == prompt


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("histroy", "`roba history`? To send it as a prompt: roba -p histroy"),
        ("worktrees", "`roba worktree`?"),
        ("patch", "`roba batch`? To send it as a prompt: roba -p patch"),
        ("vte", "`roba vet`?"),
        ("vett", "`roba vet`?"),
        ("WTF", "`roba wtf`?"),
        ("reveiw 42", "Did you mean `review`?"),
        ("explain this", "quote it: roba 'explain this'"),
    ],
)
def test_a_mistyped_verb_costs_nothing(roba, model, line, advice):
    roba(*line.split()).fails(64, advice)
    assert not model.requests


def test_a_flag_that_takes_an_aliass_name_says_so(roba):
    roba("--code", "review", "42", "--dry-run").fails(64, "--code took `review`")
    assert "--code took `review`" in roba("--code", "review", "a prompt", "--dry-run").ok.err
    assert roba("--code=review", "42", "--dry-run").ok.err == ""


def test_a_built_in_beats_an_alias_and_both_it_and_a_run_warn(roba):
    roba.user_config('[alias.history]\ntemplate = "$(touch ran)"')
    for outcome in (roba("history"), roba("--dry-run", "q")):
        assert "the built-in `history` hides that alias" in outcome.ok.err
    assert not roba.has("ran")


@pytest.mark.parametrize(
    "line",
    [
        "-C sub --json profile list",
        "--json profile -C sub list",
        "profile list --json --cwd=sub",
        "--cwd sub config show --json",
        "-C sub --profile inner --json config show --sources",
    ],
)
def test_a_built_in_takes_its_flags_before_or_after_its_name(roba, line):
    roba.write("sub/roba.toml", "[profile.inner]")
    assert "inner" in str(roba(*line.split()).ok.result)


def test_a_flag_that_a_built_in_lacks_is_not_dropped(roba):
    roba("--writable", "history").fails(64, "--writable", "roba history --help")


def test_the_folder_changes_before_aliases_files_and_commands_are_looked_up(roba):
    roba.write("sub/roba.toml", 'alias.inner.template = "$(cat here)"')
    roba.write("sub/here", "inside")
    outcome = roba("inner", "--prepend", "here", "-C", "sub", "--dry-run")
    assert dry_prompt(outcome) == "inside\n\ninside"


def test_looking_at_an_alias_runs_none_of_its_commands(roba):
    roba.user_config('alias.a.template = "$(touch ran)"')
    views = "--show-permissions a", "a --help", "alias show a", "config lint", "config explain"
    for line in views:
        assert roba(*line.split()).ok.out
    assert not roba.has("ran")


def test_a_dry_run_prints_the_prompt_and_the_command_and_starts_no_claude(roba):
    claude = roba.program("claude", "touch started")
    prompt, command = roba("--dry-run", "--model", "opus", "a secret").ok.out.split("\n\n---\n")
    assert prompt == "a secret"
    assert shlex.split(command)[0] == str(claude)
    assert "--model=opus" in command
    assert "secret" not in command
    assert not roba.has("started")


def test_the_receipt_imports_no_heavy_library(roba):
    roba.user_config("[profile.worker]\nfull_auto = true")
    outcome = roba("--show-permissions", "--profile=worker", env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.split()[-1] for line in outcome.ok.err.splitlines()}
    assert "tomllib" in imported
    assert not imported & {"pydantic_core", "jinja2", "rich", "tomlkit", "difflib"}


def test_a_word_that_is_near_a_short_verb_is_a_prompt(roba):
    assert dry_prompt(roba("--dry-run", "get")) == "get"
