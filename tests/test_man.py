import re
import shutil
import subprocess
import tomllib

import click
import pytest

from man.generate import FOLDER, PAGES, REFERENCE, render, roff, verbs_under
from roba.cli.verbs import VERBS
from roba.config import document
from roba.config.options import FILE_OPTIONS, OPTIONS

needs_man = pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")


def as_read(page):
    environ = {"PATH": "/usr/local/bin:/usr/bin:/bin", "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    command = ["man", "--warnings", "--local-file", FOLDER / page]
    done = subprocess.run(command, env=environ, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("page", [*PAGES, REFERENCE])
def test_the_page_is_what_the_source_generates(page):
    assert (FOLDER / page).read_text("utf-8") == render(page), "run `make man`"


@needs_man
def test_the_commands_page_has_every_flag_and_verb():
    words = set(re.findall(r"[\w-]+", page := as_read("roba.1")))
    assert {option.flag for option in OPTIONS.values()} <= words
    for verb in [*VERBS, "worktree list", "config lint"]:
        assert f"\n   roba {verb}" in page


@needs_man
def test_the_files_page_has_every_key():
    page = as_read("roba.toml.5")
    assert [key for key in FILE_OPTIONS if f"\n       {key} " not in page] == []


@needs_man
@pytest.mark.parametrize("page", PAGES[1:])
def test_an_example_copied_from_the_screen_is_valid(page):
    example = as_read(page).partition("\nEXAMPLE\n")[2].partition("\nSEE ALSO")[0]
    assert "alias" in document.validate(tomllib.loads(example), page)


def test_text_cannot_become_a_request():
    assert roff(".so x\n'a \\n é `-v`") == r"\&.so x" "\n" r"\(aqa \en \[u00E9] \fB\%\-v\fR"


def test_nested_commands_are_listed_and_a_group_only_if_it_runs():
    inner = click.Group("inner", [click.Command("leaf")])
    outer = click.Group("outer", [inner], invoke_without_command=True)
    usages = [verb.usage.partition(" [")[0] for verb in verbs_under(outer, "roba outer")]
    assert usages == ["roba outer", "roba outer inner leaf"]
