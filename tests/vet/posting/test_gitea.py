"""`roba vet post` against a real Gitea, whose pages hold two items."""

import secrets

import pytest

from tests.support.gitea import running_gitea
from tests.support.reviews import AFTER, FIX, GUARD, claim
from tests.support.sandbox import wait_until

pytestmark = pytest.mark.forge


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as started:
        yield started


class PullRequest:
    def __init__(self, roba, gitea):
        self._roba, self._gitea = roba, gitea
        self.repo = gitea("POST", "/user/repos", {"name": secrets.token_hex(4)})["full_name"]
        self.path = f"/repos/{self.repo}"
        gitea("PUT", f"{self.path}/collaborators/bot", {"permission": "write"})
        roba.git("push", "--quiet", gitea.remote(self.repo), "main", "feature")
        wait_until(lambda: len(gitea("GET", f"{self.path}/branches") or []) == 2)
        gitea("POST", f"{self.path}/pulls", {"base": "main", "head": "feature", "title": "Tidy"})

    def push(self, name, text):
        self._roba.write(name, text)
        head = self._roba.commit()
        self._roba.git("push", "--quiet", self._gitea.remote(self.repo), "feature")
        ref = ("ls-remote", self._gitea.remote(self.repo), "refs/pull/1/head")
        wait_until(lambda: head in self._roba.git(*ref))

    def post(self, review, token=None):
        report = self._roba.write("~/report.json", review.model_dump_json().encode())
        env = {"GITEA_ACTIONS": "true", "GITHUB_SERVER_URL": self._gitea.url}
        env |= {"GITHUB_REPOSITORY": self.repo, "GITEA_TOKEN": token or self._gitea.tokens["bot"]}
        return self._roba("vet", "post", report, "--pr=1", "--json", env=env)

    def comments(self):
        return self._gitea("GET", f"{self.path}/issues/1/comments")

    def inline(self):
        path = f"{self.path}/pulls/1/reviews"
        reviews = (r for page in (1, 2, 3) for r in self._gitea("GET", f"{path}?page={page}"))
        return [c for r in reviews for c in self._gitea("GET", f"{path}/{r['id']}/comments")]


@pytest.fixture
def pull(roba, roles, gitea):
    return PullRequest(roba, gitea)


def test_over_several_pushes_there_is_one_summary_and_no_repeat(pull, reviewed):
    claims = [claim(), claim(title="An assert guards it", **GUARD)]
    assert pull.post(reviewed(*claims)).ok.result["summary"] == "created"
    (first,) = pull.inline()
    assert (first["path"], first["position"], FIX in first["body"]) == ("stats.py", 3, True)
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
