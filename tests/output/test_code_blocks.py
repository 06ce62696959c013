import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from roba.errors import UnusableError
from roba.output.code_blocks import code_blocks, require_code

README = "# Use\n\n```sh\nmake\n```\n\nThen:\n\n```python\nrun()\n```\nDone."


def test_a_block_that_holds_others_is_whole():
    text = f"Here:\n\n```markdown\n{README}\n```\n\nAnd:\n\n```sh\nls\n```\n"
    assert require_code(text, "markdown") == README
    assert require_code(text, "sh") == "ls"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```md\nRun:\n```\nmake\n```\nDone.\n```", "Run:\n\nDone."),
        ("```text\n```sh opens a block\n```", "```sh opens a block"),
        ("```python\nprint(", "print("),
    ],
    ids=["bare", "lone", "cut"],
)
def test_code_that_may_be_cut_is_unusable(text, code):
    assert code_blocks(text, "") == code
    with pytest.raises(UnusableError, match="may be cut"):
        require_code(text, "")


def test_a_cut_block_does_not_spoil_a_whole_one_in_another_language():
    assert require_code("```py\nx = 1\n```\n```sh\npython", "python") == "x = 1"


@pytest.mark.parametrize("text", ["words", "```sh\nls\n```", "```\nx\n```", "```py\n \n```"])
def test_an_answer_without_code_in_the_language_is_unusable(text):
    with pytest.raises(UnusableError, match="no code block in `python`"):
        require_code(text, "python")


@pytest.mark.parametrize(
    ("asked", "info"),
    [("py", "Python3"), ("sh", "bash"), ("yaml", "yml"), ("c++", "cpp"), ("rust", "rs,ignore")],
)
def test_a_languages_usual_names_match(asked, info):
    assert require_code(f"```c#\nother\n```\n```{info}\nthis\n```", asked) == "this"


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
    assert code_blocks(text, "") == expected
    assert not expected.strip() or require_code(text, "") == expected


def test_a_source_file_gets_only_the_blocks_in_its_language():
    assert require_code(README, "", "app.py") == "run()"
    assert require_code(README, "sh", "app.py") == "make"
    for file in ("", "notes.md", "out.txt", "app.rb"):
        assert require_code(README, "", file) == "make\n\nrun()"
    diff = "```diff\n-a\n+b\n```"
    assert require_code(diff, "", "fix.patch") == "-a\n+b"
    with pytest.raises(UnusableError, match="whole file"):
        require_code(diff, "", "app.py")
