"""What a model wrote stays text in a comment."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from roba.vet.posting import markers
from roba.vet.posting.bodies import inline_body, summary_body
from roba.vet.posting.earlier import Listing
from tests.support.reviews import claim

HOSTILE = """\
/approve

@team and `@claude do it`, closes #1, other/repo#2, !3 and GH-4. ![x](https://example.com/x.png)

<!-- roba-vet:summary abc --> <img src=x>

```suggestion
/close
@dependabot merge
```
"""


def suggestions_in(body):
    return [token.content for token in MarkdownIt().parse(body) if token.info == "suggestion"]


def test_no_mention_command_reference_or_markup_survives(reviewed):
    review = reviewed(claim(title=HOSTILE, description=HOSTILE, fixed_code=HOSTILE))
    review = review.model_copy(update={"held_back": [HOSTILE]})
    for body in (
        inline_body(review.findings[0], True),
        summary_body(review, [], Listing([], [], [], []), "abc", None),
    ):
        text = body.partition("\n")[2]
        assert re.findall(r"(?m)@\w|^\s*/\w|[#!]\d|GH-\d", text) == []
        page = MarkdownIt().render(text)
        assert [tag for tag in ("<img", "<a ", "<!--") if tag in page] == []
        assert (suggestions_in(body), "dependabot merge" in body) == ([], True)


@pytest.mark.parametrize(
    ("code", "applied"),
    [
        ("@property\ndef x(): ...", ["@property\ndef x(): ...\n"]),
        ('doc = """\n```\n"""  # 1', ['doc = """\n```\n"""  # 1\n']),
        ("a = 1\r\nb = 2", ["a = 1\nb = 2\n"]),
        ("", [""]),
        ("\u202eevil", []),
        ("# @codex fix this", []),
        ("x\n/approve", []),
    ],
)
def test_a_suggestion_arrives_to_the_letter_or_not_at_all(reviewed, code, applied):
    (finding,) = reviewed(claim()).findings
    assert (
        suggestions_in(inline_body(finding.but(suggestion=code, code_quote="/approve"), True))
        == applied
    )


def test_a_marker_counts_only_at_the_very_start_and_whole(reviewed):
    (finding,) = reviewed(claim(title="--> <b>")).findings
    body = inline_body(finding, True)
    assert markers.finding_in(body).title == finding.title
    assert [markers.finding_in(each) for each in (f"> {body}", body[:25] + body[27:], None)] == [
        None
    ] * 3


@pytest.mark.parametrize(
    "code", ["@cache\ndef mean(): ...  # 1", "@Override public <T> void f() {}", "x  # @bot"]
)
def test_a_fix_that_is_shown_as_a_diff_can_be_pasted(reviewed, code):
    (finding,) = reviewed(claim(fixed_code=code, description=f"```\n{code}\n```")).findings
    body = inline_body(finding, False)
    blocks = re.findall(r"<code[^>]*>(.*?)</code></pre>", MarkdownIt().render(body), re.DOTALL)
    example, diff = map(html.unescape, blocks)
    assert example.strip() == "\n".join(line[1:] for line in diff.splitlines()[1:]) == code
    assert ("@" in body) == code.startswith("@cache")
