import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from roba.output.code_blocks import code_blocks

README = "# Use\n\n```sh\nmake\n```\n\nThen:\n\n```python\nrun()\n```\nDone."


def test_a_block_that_holds_others_is_whole():
    text = f"Here:\n\n```markdown\n{README}\n```\n\nAnd:\n\n```sh\nls\n```\n"
    assert code_blocks(text, "markdown", pytest.fail) == README
    assert code_blocks(text, "sh", pytest.fail) == "ls"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```md\nRun:\n```\nmake\n```\nDone.\n```", "Run:\n\nDone."),
        ("```text\n```sh opens a block\n```", "```sh opens a block"),
        ("```python\nprint(", "print("),
    ],
    ids=["bare", "lone", "cut"],
)
def test_fences_that_do_not_pair_up_are_warned_of(text, code):
    warnings = []
    assert code_blocks(text, "", warnings.append) == code
    assert len(warnings) == 1


LINES = st.sampled_from(["a", "", "  b", "    ```", "> c", "- ```", "``", "`x`"])


@st.composite
def fenced_blocks(draw):
    first, rest = draw(st.sampled_from([("", ""), ("> ", "> "), ("- ", "  "), ("1. > ", "   > ")]))
    marks, info = draw(st.sampled_from(["```", "````", "~~~"])), draw(st.sampled_from(["", "sh x"]))
    lines = [*draw(st.lists(LINES, max_size=3)), marks]
    return "\n".join([f"{first}{marks}{info}", *(rest + line for line in lines)])


@given(st.lists(fenced_blocks(), max_size=3))
def test_sound_markdown_is_read_as_a_markdown_parser_reads_it(blocks):
    text = "\n\n```inline``` words\n\n".join(blocks)
    fences = (token for token in MarkdownIt().parse(text) if token.type == "fence")
    expected = "\n\n".join(fence.content.removesuffix("\n") for fence in fences)
    assert code_blocks(text, "", pytest.fail) == expected
