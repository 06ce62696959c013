"""Posting to a mock of GitHub. `make test-forge` runs these again, against GitHub's description."""

import os
import time

import pytest

from roba.errors import AuthError, ConfigError, UnavailableError, UnusableError, UsageError
from tests.support.github import ACTIONS, TOKEN, faults_in
from tests.support.reviews import AFTER, FIX, GUARD, QUOTE, claim
from tests.support.storage import Site

pytestmark = [pytest.mark.forge] if os.environ.get("TEST_OPENAPI") else []

OUTSIDE = claim(title="The guard is an assert", description="It goes with `-O`.", **GUARD)


def push(roba, github, name, text):
    roba.write(name, text)
    roba.commit()
    github.push()


def many(roba, github, count, **changes):
    lines = [f"value_{number} = compute({number})" for number in range(count)]
    push(roba, github, "many.py", "\n".join(lines) + "\n")
    return [claim(file="many.py", code_quote=line, title=line, **changes) for line in lines]


def test_findings_go_inline_with_suggestions_or_else_into_the_summary(github, reviewed, send):
    both = claim(code_quote=AFTER.partition("\n")[2], fixed_code="    pass", title="Two lines")
    posted = send(reviewed(claim(), both | {"severity": "LOW"}, OUTSIDE))
    assert (posted.summary, posted.inline, posted.in_summary) == ("created", 2, 1)
    one, two = github.inline
    assert (one["path"], one["line"], one["side"], "start_line" in one) == (
        "stats.py",
        3,
        "RIGHT",
        False,
    )
    assert f"```suggestion\n{FIX}\n```" in one["body"]
    assert (two["start_line"], two["line"], len(github.reviews)) == (2, 3, 1)
    (summary,) = github.comments
    assert posted.url == summary["html_url"]
    assert all(text in summary["body"] for text in ("3 findings", "`report.py:2`", "with `-O`"))
    assert "ZeroDivisionError" not in summary["body"]


def test_posting_again_writes_nothing(github, reviewed, send):
    send(review := reviewed(claim(), OUTSIDE))
    github.visits.clear()
    assert (send(review).summary, github.writes) == ("unchanged", [])


def test_the_next_push_repeats_nothing_though_lines_and_words_change(roba, github, reviewed, send):
    send(reviewed(claim()))
    push(roba, github, "stats.py", "import math\n\nLIMIT = math.inf\n" + AFTER)
    reworded = claim(title="Crash on no values", description="Other words.", severity="MEDIUM")
    reworded["code_quote"] = "    total = sum(values)\n" + QUOTE
    posted = send(reviewed(reworded, claim(code_quote="LIMIT = math.inf", title="No limit")))
    assert (posted.summary, posted.inline, posted.already_posted) == ("updated", 1, 1)
    assert [comment["line"] for comment in github.inline] == [3, 3]
    (summary,) = github.comments
    assert "`stats.py:5-6`: Crash on no values" in summary["body"]


def test_a_worse_defect_on_the_same_line_is_news_but_a_new_rating_is_not(reviewed, send):
    send(reviewed(claim(severity="LOW")))
    assert send(reviewed(claim(severity="HIGH"))).inline == 0
    assert send(reviewed(claim(severity="CRITICAL", title="Overflow"))).inline == 1


def test_a_renamed_file_or_a_rewritten_line_repeats_nothing(roba, github, reviewed, send):
    send(reviewed(claim(cwe=369)))
    assert send(reviewed(claim(cwe=20))).inline == 0
    roba.git("mv", "stats.py", "maths.py")
    push(roba, github, "maths.py", AFTER)
    assert send(reviewed(claim(file="maths.py", title="It crashes"))).inline == 0
    elsewhere = claim(file="maths.py", code_quote="    total = sum(values)")
    push(roba, github, "maths.py", AFTER.replace("total", "whole"))
    rewritten = claim(file="maths.py", code_quote=QUOTE.replace("total", "whole"))
    assert (send(reviewed(rewritten)).inline, len(github.inline)) == (0, 1)
    assert "ZeroDivisionError" in github.comments[0]["body"]
    push(roba, github, "maths.py", AFTER)
    assert send(reviewed(elsewhere)).inline == 1


def test_what_may_be_another_defect_on_a_known_line_is_explained(github, reviewed, send):
    send(reviewed(claim()))
    assert send(reviewed(claim(title="It rounds", description="Digits are lost."))).inline == 0
    assert "Digits are lost" in github.comments[0]["body"]


def test_a_report_from_before_anchors_is_not_repeated(reviewed, send):
    review = reviewed(claim())
    send(review.model_copy(update={"findings": [review.findings[0].but(anchors=[])]}))
    assert send(reviewed(claim(code_quote="    total = sum(values)\n" + QUOTE))).inline == 0


def test_excused_and_fixed_findings_are_only_listed(github, reviewed, send):
    review = reviewed(claim(), OUTSIDE)
    inside, outside = sorted(review.findings, key=lambda each: each.file, reverse=True)
    states = {"findings": [inside.but(dismissed="it is guarded")], "fixed_findings": [outside]}
    send(review.model_copy(update=states))
    above, _, below = github.comments[0]["body"].partition("### Fixed")
    assert (github.inline, "Reason: it is guarded" in above, "report.py" in below) == (
        [],
        True,
        True,
    )


def test_an_incomplete_review_replaces_a_clean_summary(roles, github, reviewed, send):
    send(reviewed())
    send(roles.review({"finder": UnusableError("it did not submit")}, head="HEAD"))
    (summary,) = github.comments
    assert all(text in summary["body"] for text in ("Incomplete", "did not submit", "`stats.py`"))
    assert "No findings" not in summary["body"]


@pytest.mark.parametrize(
    ("login", "imitator"),
    [(ACTIONS, "a-stranger"), ("a-person", ACTIONS), ("an-app[bot]", "a-stranger")],
)
def test_a_copied_marker_is_not_trusted(github, reviewed, send, login, imitator):
    github.login = imitator
    send(review := reviewed(claim()))
    github.login, copied = login, dict(github.comments[0])
    assert [send(review).inline, send(review).inline, send(reviewed()).inline] == [1, 0, 0]
    assert [comment["user"]["login"] for comment in github.comments] == [imitator, login]
    assert (github.comments[0], "No findings" in github.comments[1]["body"]) == (copied, True)


def test_a_job_heeds_no_other_bot_though_it_has_a_summary_of_its_own(github, reviewed, send):
    send(reviewed())
    github.login = "a-mirror[bot]"
    send(review := reviewed(claim()))
    github.comments.pop()
    github.login = ACTIONS
    assert [send(review).inline, send(review).inline, len(github.comments)] == [1, 0, 1]


def test_an_app_in_a_job_learns_its_name_without_a_trial_comment(github, reviewed, send):
    send(review := reviewed(claim()))
    github.login, viewer = "an-app[bot]", {"data": {"viewer": {"login": "an-app[bot]"}}}
    github.env["GITHUB_GRAPHQL_URL"] = f"{github.url}/graphql"
    github.interfere = lambda visit: (200, viewer) if visit.path == "/graphql" else None
    assert [send(review).inline, send(review).inline, "DELETE" in github.writes] == [1, 0, False]


def test_reviews_of_different_folders_each_keep_their_summary(roba, github, reviewed, send):
    push(roba, github, "web/app.py", "limit = None\n")
    web = claim(file="web/app.py", code_quote="limit = None", title="No limit")
    reviews = [reviewed(claim(), paths=["stats.py"]), reviewed(web, paths=["web/"])]
    assert [send(each).summary for each in reviews * 2] == ["created"] * 2 + ["unchanged"] * 2
    assert ["No limit" in comment["body"] for comment in github.comments] == [False, True]
    assert "no longer" not in str(github.comments)


def test_the_summary_tells_what_became_of_each_finding(roba, roles, github, reviewed, send):
    def summary_after(review):
        send(review)
        assert send(review).summary == "unchanged"
        (summary,) = github.comments
        return summary["body"].partition("\n")[2]

    send(first := reviewed(claim(), OUTSIDE))
    assert "no longer" not in summary_after(reviewed(claim(title="It crashes"), OUTSIDE))
    push(roba, github, "new.py", "x = 1\n")
    body = summary_after(roles.review({"finder": AuthError("refused")}, head="HEAD"))
    assert "Incomplete, with 2 earlier findings still standing" in body
    assert f"The guard is an assert (as of `{first.head[:10]}`) It goes with `-O`." in body
    body = summary_after(reviewed())
    assert "No findings, 2 of 2 files read; 2 no longer reported" in body
    assert f"It crashes (last reported for `{first.head[:10]}`; its code is still there)" in body
    push(roba, github, "stats.py", AFTER.replace(QUOTE, FIX))
    summary_after(reviewed(since=str(roba.write("../first.json", first.model_dump_json()))))
    gone, _, fixed = summary_after(reviewed()).partition("### Fixed")
    assert ("stats.py" in gone, "an assert" in gone, "stats.py" in fixed) == (False, True, True)


def test_threads_are_accounted_for_though_the_summary_lists_none(github, reviewed, send):
    send(reviewed(claim()))
    github.comments[0]["body"] = f"<!-- roba-vet:summary {github.head} -->\n\nOf version 0.2.0"
    assert send(reviewed()).summary == "updated"
    assert "1 no longer reported" in github.comments[0]["body"]


def test_a_forge_that_neither_names_nor_deletes_has_one_summary(github, reviewed, send, warnings):
    github.login, review = "a-person", reviewed(claim())
    github.interfere = lambda v: (404, "") if v.path == "/user" or v.method == "DELETE" else None
    assert [send(review).inline, send(review).inline] == [1, 0]
    assert ["roba vet" in comment["body"] for comment in github.comments] == [True, False]
    assert "--author a-person" in warnings[0]
    github.visits.clear()
    send(review, author="A-Person")
    assert github.writes == []


def test_a_full_page_is_not_the_last_though_no_link_says_so(github, reviewed, send):
    github.interfere = lambda visit: github.serve(visit)[:2]
    for comments in (github.comments, github.inline) * 100:
        github.add(comments, "chat", "a-person")
    review = reviewed(claim())
    assert [send(review)[2:4], send(review)[2:4]] == [("created", 1), ("unchanged", 0)]


def test_every_list_is_read_to_its_last_page(roba, github, reviewed, send):
    github.page_size = 2
    for number in range(5):
        github.add(github.comments, f"chat {number}", "a-person")["user"] = None
        github.add(github.inline, f"chat {number}", "a-person")
        push(roba, github, f"a{number}.py", "x = 1\n")
    review = reviewed(claim())
    assert [send(review)[2:4], send(review)[2:4]] == [("created", 1), ("unchanged", 0)]


def test_a_moved_head_gets_no_inline_comment_and_says_so(roba, github, reviewed, send):
    old = reviewed(claim())
    push(roba, github, "stats.py", "import math\n" + AFTER)
    assert (send(old).head_moved, github.inline) == (True, [])
    assert all(text in github.comments[0]["body"] for text in ("Out of date", "ZeroDivisionError"))


def test_a_late_job_leaves_a_newer_summary_alone(roba, github, reviewed, send):
    old = reviewed(claim())
    push(roba, github, "stats.py", AFTER.replace(QUOTE, FIX))
    send(reviewed())
    github.visits.clear()
    assert (send(old).summary, github.writes) == ("newer", [])


def test_a_push_in_the_middle_of_posting_is_noticed(roba, github, reviewed, send):
    review = reviewed(claim())
    moved = "import math\n" + AFTER
    github.interfere = lambda v: (
        push(roba, github, "stats.py", moved) if "/files" in v.path else None
    )
    assert (send(review).head_moved, github.inline) == (True, [])


def test_uncommitted_work_is_not_pinned_on_other_lines(roba, github, reviewed, send):
    assert send(reviewed(claim(), head=None)).inline == 1
    roba.write("stats.py", "import os\n" + AFTER)
    assert send(reviewed(claim(code_quote="import os"), head=None)).inline == 0


def test_a_review_of_the_merge_commit_counts_as_the_heads(roba, github, reviewed, send):
    github.merge_commit = roba.commit("what the job checked out")
    assert send(reviewed(claim()))[3:] == (1, 0, 0, False)


def test_the_jobs_merge_commit_counts_though_the_base_has_moved(roba, github, reviewed, send):
    roba.write("stats.py", "import os\n\n" + AFTER)
    event = roba.write("~/event.json", {"pull_request": {"head": {"sha": github.head}}})
    github.env |= {"GITHUB_SHA": roba.commit("a merge"), "GITHUB_EVENT_PATH": str(event)}
    assert send(review := reviewed(claim()))[3:] == (1, 0, 0, False)
    assert (github.inline[0]["line"], "```suggestion" in github.inline[0]["body"]) == (3, True)
    push(roba, github, "new.py", "x = 1\n")
    assert send(review).head_moved


def test_the_summary_is_posted_though_inline_comments_fail(github, reviewed, send):
    send(reviewed())
    github.interfere = lambda visit: (500, "") if visit.path.endswith("/reviews") else None
    with pytest.raises(UnavailableError):
        send(reviewed(claim()))
    (summary,) = github.comments
    assert "ZeroDivisionError" in summary["body"]


def test_lines_partly_in_the_diff_get_a_comment_but_no_suggestion(roba, github, reviewed, send):
    review = reviewed(claim(code_quote=AFTER, fixed_code="pass"))
    github.patches["stats.py"] = f"@@ -4 +3 @@\n-old\n+{QUOTE}"
    send(review)
    (comment,) = github.inline
    assert (comment["line"], "```suggestion" in comment["body"], "+pass" in comment["body"]) == (
        3,
        False,
        True,
    )


def test_a_refused_line_costs_no_other_comment(roba, github, reviewed, send, warnings):
    review = reviewed(*many(roba, github, 30), claim())

    def refuse(visit):
        return (422, {"message": "no"}) if b'"path": "stats.py"' in visit.body else None

    github.interfere = refuse
    assert (send(review)[3:6], len(github.inline), len(warnings)) == ((30, 0, 1), 30, 1)
    assert "ZeroDivisionError" in github.comments[0]["body"]


def test_no_comment_passes_the_size_limit_and_the_worst_stays(roba, github, reviewed, send):
    long = {"description": "修正 & " * 12_000, "severity": "LOW", "fixed_code": "é\n" * 23_000}
    review = reviewed(*many(roba, github, 5, **long), OUTSIDE | {"severity": "CRITICAL"})
    assert send(review).inline == 5
    github.patches.clear(), github.inline.clear()
    crowd = [review.findings[-1].but(id=str(n), title="long " * 16) for n in range(900)]
    for findings in (review.findings, review.findings + crowd):
        send(review.model_copy(update={"findings": findings}))
        body = github.comments[0]["body"]
        assert ("The guard is an assert" in body, "has no room for all" in body) == (True, True)
        assert (len(body.encode()) < 65_536, body.count("```") % 2) == (True, 0)


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (429, "", {"retry-after": "3"}, 3),
        (403, "", {"retry-after": "9"}, 9),
        (403, "", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}, 1),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (429, "You have exceeded a secondary rate limit", {}, 60),
    ],
)
def test_a_rate_limit_is_waited_out(github, reviewed, send, waits, status, message, headers, wait):
    limited = (status, {"message": message}, headers)
    github.interfere = lambda _: limited if len(github.visits) % 2 else None
    assert (send(reviewed(claim())).inline, len(github.comments), set(waits)) == (1, 1, {wait})


def test_a_long_wait_is_not_taken(github, reviewed, send, waits):
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 3000)}
    github.interfere = lambda _: (403, {"message": "API rate limit exceeded"}, headers)
    with pytest.raises(UnavailableError, match=r"It asks for \d+ s"):
        send(reviewed())
    assert waits == []


@pytest.mark.parametrize("ending", ["/reviews", "/comments"])
def test_a_write_whose_answer_is_lost_is_not_made_twice(github, reviewed, send, ending):
    def lose(visit):
        if visit.method == "POST" and visit.path.endswith(ending):
            github.serve(visit)
            return 502, "Bad Gateway"
        return None

    github.interfere = lose
    send(reviewed(claim()))
    assert (len(github.inline), len(github.comments)) == (1, 1)


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        ((401, {"message": f"Bad credentials {TOKEN}"}), AuthError, r"GITHUB_TOKEN.*\[key\]"),
        ((404, {"message": "Not Found"}), UsageError, "no pull request team/project#7"),
        ((200, "<html>"), ConfigError, "--api-url"),
        ((503, ""), UnavailableError, "503"),
    ],
)
def test_a_refusal_names_its_remedy(github, reviewed, send, answer, kind, words):
    github.interfere = lambda _: answer
    with pytest.raises(kind, match=words):
        send(reviewed())


def test_a_token_that_may_only_read_is_an_auth_failure(github, reviewed, send):
    refusal = (403, {"message": "Resource not accessible by integration"})
    github.interfere = lambda visit: refusal if visit.method == "POST" else None
    with pytest.raises(AuthError, match="write to pull requests"):
        send(reviewed(claim()))


def test_the_token_follows_no_redirect(github, reviewed, send):
    with Site() as other, pytest.raises(ConfigError, match="redirects"):  # noqa: PT012
        github.interfere = lambda _: (301, "", {"location": other.url})
        send(reviewed())
    assert other.visits == []


@pytest.mark.forge
def test_the_description_refuses_what_github_does_not_have():
    route = "/repos/{owner}/{repo}/pulls/{pull_number}/reviews"
    wrong = {"event": "REMARK", "comments": [{"path": "a", "new_position": 1}]}
    assert len(faults_in(route, "POST", {"limit": "1"}, wrong, 200, {"html": ""})) == 5
