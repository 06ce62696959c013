"""`roba vet post`."""

import pytest

from roba.errors import UsageError
from roba.vet.posting.source import review_named
from tests.support.github import NUMBER
from tests.support.records import Recorder


def test_it_posts_this_checkouts_latest_run_and_not_anothers(roba, github):
    review, _ = Recorder(roba)()
    out = roba("vet", "post", f"--pr={NUMBER}", env=github.env).ok.out
    assert out.startswith("team/project#7: summary created; 1 new inline comment, 0 posted before")
    roba.git("clone", "--quiet", ".", "../other")
    other = roba.folder / "other"
    with pytest.raises(UsageError, match="no review of"):
        review_named(None, other, roba.env, print)
    assert review_named(review.run_id[-8:], other, roba.env, print).run_id == review.run_id


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--pr=0"], "--pr"),
        (["--pr=7", "--repo=a/b/../c"], "--repo: use OWNER/NAME"),
        (["--pr=7", "missing.json"], "missing.json"),
        (["--pr=7", "stats.py"], "is not a report"),
    ],
)
def test_bad_input_is_refused_before_any_request(roba, github, arguments, words):
    error = roba("vet", "post", "--json", *arguments, env=github.env).fails(64).error
    assert (words in error["message"], github.visits) == (True, [])
