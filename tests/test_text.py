import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.text import dollars, duration, one_line, printable, short_count, table


@given(st.text())
def test_only_tabs_and_line_ends_stay_controls(text):
    assert {c for c in printable(text) if unicodedata.category(c) == "Cc"} <= {"\n", "\t"}


def test_controls_are_spelt_out_and_other_text_is_kept():
    assert printable("é\x1b[0m\r\n語\r") == "é\\x1b[0m\n語\\r"


def test_one_line_is_cut_with_a_mark():
    assert one_line(" a\n\tb cdef", 6) == "a b c…"


def test_a_cell_cannot_break_its_row():
    assert table([("N", "NAME"), (100, "a\nb")], right=[0]) == "  N  NAME\n100  a b"


def test_wide_and_combining_characters_keep_their_columns():
    rows = [("日本語", 1), ("e\u0301😀", 2), ("abcdef", 3)]
    assert table(rows).splitlines() == ["日本語  1", "e\u0301😀     2", "abcdef  3"]
    assert one_line("日本語のテキスト", 8) == "日本語…"


def test_the_last_column_is_cut_so_that_no_row_wraps():
    assert table([("id", "a title that is much too long")], room=20) == "id  a title that is…"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (short_count(999), "999"),
        (short_count(1234), "1.2k"),
        (short_count(999_999), "1.0M"),
        (duration(4.26), "4.3s"),
        (duration(83), "1m23s"),
        (dollars(0.00421), "$0.0042"),
        (dollars(1234.5, partial=True), "$1,234.50+"),
        (dollars(None), "unknown"),
    ],
)
def test_figures_are_short(shown, expected):
    assert shown == expected
