import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from roba.vet.reports.prose import prose

BITS = ["- ", "1. ", "2) ", "\n", "\n\n", "    ", "\t", "```", "~~~", "`", "> ", "# ", "---", "|"]
BITS += ["<b>", "![a](b)", "[a]: b", "::error::", "word", "\\", "\r", "suggestion", "="]


@pytest.mark.parametrize(
    "text",
    [
        "It fails:\n\n1. call `f()`\n2. wait\n\n   - long\n   - longer\n\nThen it hangs.",
        "So:\n\n```python\nif a < b:\n    f(*c)  # @me\n```",
        "- with code\n\n  ````\n  ```\n  ````",
    ],
)
def test_lists_and_code_stay_as_they_are(text):
    assert prose(text) == text


@given(st.lists(st.sampled_from(BITS), max_size=14).map("".join))
def test_nothing_else_is_markup_or_a_command_and_nothing_is_left_open(text):
    page = prose(text)
    tokens = MarkdownIt().enable("table").parse(f"{page}\n\n# After")
    *ours, heading, _, _ = tokens
    kinds = {each.type.split("_")[0] for t in ours for each in (t, *(t.children or ()))}
    assert kinds <= {"paragraph", "inline", "text", "code", "fence", "bullet", "ordered", "list"}
    assert (heading.type, any(t.info == "suggestion" for t in ours)) == ("heading_open", False)
    assert not any(line.lstrip().startswith("::") for line in page.split("\n"))
