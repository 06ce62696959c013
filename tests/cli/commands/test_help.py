import shlex

import pytest

from roba.cli.args import parser
from roba.cli.commands import help as help_text
from roba.cli.verbs import VERBS
from roba.config.options import OPTIONS, TOPICS
from tests.support.screen import watch


def test_the_long_help_has_every_flag_under_its_topic_with_an_example(roba):
    page = roba("--help").ok.out
    for topic, options in TOPICS.items():
        flags, examples = page.partition(f"\n{topic}:\n")[2].split("\n\n")[:2]
        assert [option.key for option in options if option.flag not in flags] == []
        assert examples.startswith("  $ ")
    assert roba("help").ok.out == page


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_the_help_fits_eighty_columns_with_its_summary_on_one_line(roba, flag):
    lines = watch(roba, flag).lines
    assert lines[:2] == [help_text.SUMMARY, ""]
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize("example", [e for each in help_text.EXAMPLES.values() for e in each])
def test_an_example_parses(example):
    [command] = (part for part in example.split(" | ") if part.startswith("roba "))
    words = shlex.split(command)[1:]
    line = parser.parse(words)
    options = [OPTIONS[key] for key in line.values]
    understood = {name for option in options for name in (option.flag, option.short)}
    assert {word for word in words if word.startswith("-")} <= understood
    assert line.words or line.values.get("show_permissions")
    assert len(line.words) <= 1


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_explains_itself(verb):
    assert help_text.verb_context(verb).get_help().startswith(f"Usage: roba {verb} ")


def test_help_reaches_subcommands_and_aliases(roba):
    assert roba("help", "worktree", "list").ok.out == roba("worktree", "list", "-h").ok.out
    assert "gh pr diff" in roba("help", "review").ok.out
    roba("help", "histroy").fails(64, "history")
    roba("help", "cost", "list").fails(64, "no command `list`")
