import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.vet.stages.quotes import occurrences, replacement

TEXT = "def f(x):\n\n    if x:\n        go()\n    stop()\n    go()\n"


def locate(text, quote, near, loosely=False):
    return next(iter(occurrences(text, quote, near, loosely)), None)


@pytest.mark.parametrize(
    ("quote", "lines"),
    [
        ("    if x:\n        go()", (3, 4)),
        ("if x:\r\n\tgo( )\n", (3, 4)),
        ("3\t    if x:\n4\t        go()", (3, 4)),
        ("+    if x:\n-    if y:\n         go()", (3, 4)),
        ("def f(x):\n    if x:", (1, 3)),
        ("stop", (5, 5)),
    ],
)
def test_a_quote_is_found_despite_spaces_numbers_and_markers(quote, lines):
    assert locate(TEXT, quote, near=0)[:2] == lines


@pytest.mark.parametrize("quote", ["", " ", "if y:", "if x:\n...\nstop()"])
def test_what_is_not_there_is_not_found(quote):
    assert locate(TEXT, quote, near=0) is None


@pytest.mark.parametrize(
    ("quote", "lines"),
    [("if (x): go();", (3, 4)), ("if x: halt()", None), ("if not x: go()", None), ("(x);", None)],
)
def test_a_loose_search_forgives_punctuation_and_nothing_else(quote, lines):
    span = locate(TEXT, quote, near=0, loosely=True)
    assert (span and span[:2]) == lines


def test_of_two_places_the_nearer_is_taken_and_the_fix_withheld():
    span = locate(TEXT, "go()", near=7)
    assert (span.start, replacement(TEXT, span, "run()")) == (6, None)


@pytest.mark.parametrize(
    ("quote", "fix", "lines"),
    [
        ("    stop()", "    halt()\n    log()\n", "    halt()\n    log()"),
        ("stop()", "halt()", "    halt()"),
        ("stop()", "halt()\nlog()", None),
        ("stop()", "    halt()", None),
        ("if x:\ngo()", "go()", None),
        ("    stop()", "    stop()", None),
        ("    stop()", "", None),
    ],
)
def test_a_fix_is_offered_only_where_it_fits_exactly(quote, fix, lines):
    assert replacement(TEXT, locate(TEXT, quote, near=0), fix) == lines


def test_a_fix_keeps_the_files_line_ends_and_spares_bytes_that_did_not_decode():
    windows, latin = TEXT.replace("\n", "\r\n"), "x = 1  # caf\ufffd\n"
    assert (
        replacement(windows, locate(windows, "    stop()", 0), "    a\n    b") == "    a\r\n    b"
    )
    assert replacement(latin, locate(latin, "x = 1", 0), "x = 2") is None
    assert replacement("x = 1, '\u2400'", locate("x = 1, '\u2400'", "x = 1", 0), "x = 2") is None


@given(st.lists(st.text("ab \t\f\r\u2028", max_size=4), min_size=1, max_size=8), st.data())
def test_a_numbered_line_is_found_where_git_would_count_it(fillers, data):
    lines = [f"<{number}>{filler}" for number, filler in enumerate(fillers, 1)]
    first = data.draw(st.integers(1, len(lines)))
    last = data.draw(st.integers(first, len(lines)))
    assert locate("\n".join(lines), "\n".join(lines[first - 1 : last]), 0)[:2] == (first, last)


@pytest.mark.parametrize("quote", ["x = 1", "max = 1", "x = 10"])
def test_a_quote_neither_begins_nor_ends_within_a_word(quote):
    assert locate("max = 10\n", quote, near=0) is None


def test_prose_without_spaces_can_be_quoted_in_part():
    assert locate("请先运行测试\n", "运行", near=0)[:2] == (1, 1)


def test_places_that_overlap_are_two():
    assert not locate("go()\ngo()\ngo()\n", "go()\ngo()", near=0).is_unique
