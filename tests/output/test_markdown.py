import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.output.markdown import render

PIECES = [
    "word",
    " ",
    "\n",
    "\n\n",
    "- ",
    "> ",
    "1. ",
    "# ",
    "|",
    "|-|-|",
    "```",
    "`",
    "**",
    "    ",
]
PIECES += ["[", "](", ")", "![", "]: ", "<", ">", "&#x202e;", "&#13;", "\\", "~~", "語"]


def plain(text, width=40):
    return render(text, width, color=False)


@pytest.mark.parametrize(
    "text", ["List<int> and <b>x</b>", "one\ntwo", "[1]: http://a.example", "&amp; [red]x :smile:"]
)
def test_text_that_only_looks_like_markup_stays(text):
    assert plain(f"**so**\n\n{text}") == f"so\n\n{text}\n"


def test_a_link_shows_its_address():
    assert plain("[here](http://a.example)") == "here (http://a.example)\n"


def test_code_is_indented_and_has_no_trailing_spaces():
    assert plain("```python\nif a:\n    b()\n```") == "  if a:\n      b()\n"


def test_a_long_cell_is_folded():
    table = plain(f"| a | b |\n|---|---|\n| 1 | {'x' * 90} |")
    assert ("|" in table, table.count("x")) == (False, 90)


@pytest.mark.parametrize(
    "text",
    ["> " * 30 + "deep", "|a|\n|-|\n|b|extra|", "2. two\n5. five"],
    ids=["nesting", "ragged", "numbers"],
)
def test_what_cannot_be_rendered_whole_is_left_as_it_is(text):
    assert plain(text) == f"{text}\n"


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(1, 80))
def test_no_markup_fails_or_makes_a_control_character(text, width):
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", plain(text, width))
