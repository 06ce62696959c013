"""`roba vet post` against a real Gitea, whose pages hold two items."""

import pytest

from roba.vet.posting.bodies import inline_body
from tests.support.reviews import AFTER, FIX, GUARD, claim

pytestmark = pytest.mark.forge


def test_over_several_pushes_there_is_one_summary_and_no_repeat(pull, reviewed):
    claims = [claim(), claim(title="An assert guards it", **GUARD)]
    assert pull.post(reviewed(*claims)).ok.result["summary"] == "created"
    (first,) = pull.inline()
    assert (first["path"], first["position"], f"+{FIX}\n" in first["body"]) == ("stats.py", 3, True)
    pull.push("stats.py", "import math\n\n" + AFTER)
    claims[0] = claim(title="It crashes", description="In other words.")
    names = ['naïve "x".py', "a b.py", "c.py"]
    for name in names:
        pull.push(name, "++ b/other.py\nlimit = None\n")
        claims.append(claim(file=name, code_quote="limit = None", title=name))
        assert pull.post(review := reviewed(*claims)).ok.result["inline"] == 1
    assert pull.post(review).ok.result["summary"] == "unchanged"
    assert [(c["path"], c["position"]) for c in pull.inline()[1:]] == [(n, 2) for n in names]
    (summary,) = pull.comments()
    assert all(text in summary["body"] for text in ("5 findings", "`stats.py:5`", "`report.py:2`"))


def test_a_renamed_file_and_then_a_rewritten_line_repeat_nothing(roba, pull, reviewed):
    assert pull.post(reviewed(claim())).ok.result["inline"] == 1
    roba.git("mv", "stats.py", "maths.py")
    for text, title in ((AFTER, {"title": "It crashes"}), (AFTER.replace("total", "whole"), {})):
        pull.push("maths.py", text)
        review = reviewed(claim(file="maths.py", code_quote=text.splitlines()[2], **title))
        assert pull.post(review).ok.result["already_posted"] == 1
    assert (len(pull.inline()), len(pull.comments())) == (1, 1)


def test_a_copied_marker_is_not_trusted_even_by_a_token_that_has_no_name(gitea, pull, reviewed):
    review, narrow = reviewed(claim()), gitea.token("bot", "write:issue", "write:repository")
    assert pull.post(review, gitea.tokens["other"]).ok
    assert [pull.post(review, narrow).ok.result["inline"] for _ in range(2)] == [1, 0]
    assert [comment["user"]["login"] for comment in pull.comments()] == ["other", "bot"]


def test_a_models_text_notifies_nobody_and_refers_to_nothing(gitea, pull, reviewed):
    gitea("POST", f"{pull.path}/issues", {"title": "Another matter"})
    text = f"@other, this closes #2 and {pull.repo}#2.\n\n```\n@other\n```"
    assert pull.post(
        reviewed(*(claim(title=text, description=text, **at) for at in ({}, GUARD)))
    ).ok

    def traces():
        timeline = gitea("GET", f"{pull.path}/issues/2/timeline") or []
        return len(timeline), len(gitea("GET", f"{pull.path}/issues?mentioned_by=other"))

    assert traces() == (0, 0)
    gitea("POST", f"{pull.path}/issues/1/comments", {"body": text}, by="bot")
    assert traces() == (1, 1)


def test_a_moved_head_and_a_bad_token(pull, reviewed):
    old = reviewed(claim())
    pull.push("stats.py", "import math\n" + AFTER)
    pull.post(old, "not-a-token").fails(2, "GITEA_TOKEN")
    assert (pull.post(old).ok.result["head_moved"], pull.inline()) == (True, [])
    assert "Out of date" in pull.comments()[0]["body"]


def test_an_interrupted_post_repeats_nothing_and_a_persons_draft_stays(gitea, pull, reviewed):
    def leave_pending(body):
        comment = {"path": "stats.py", "new_position": 3, "body": body}
        draft = {"event": "PENDING", "body": "Draft", "comments": [comment]}
        gitea("POST", f"{pull.path}/pulls/1/reviews", draft, by="bot")

    review = reviewed(claim())
    leave_pending(inline_body(review.findings[0], False))
    assert (pull.post(review).ok.result["inline"], len(pull.inline())) == (1, 1)
    leave_pending("Not ready to be sent")
    review = reviewed(claim(), claim(title="Overflow", code_quote="    total = sum(values)"))
    assert pull.post(review).ok.result["in_summary"] == 1
    reviews = gitea("GET", f"{pull.path}/pulls/1/reviews", by="bot")
    assert sorted(each["state"] for each in reviews) == ["COMMENT", "PENDING"]
