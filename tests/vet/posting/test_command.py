"""`roba vet post`."""

import re

import pytest

from tests.support.github import NUMBER
from tests.support.records import Recorder
from tests.support.reviews import claim, found


def test_it_posts_this_branchs_latest_run_and_not_anothers(roba, github):
    def post():
        return roba("vet", "post", f"--pr={NUMBER}", env=github.env)

    record = Recorder(roba)
    private = claim(file="draft.py", code_quote="launch = 'secret'", title="Unannounced")
    ours, _ = record()
    roba.git("switch", "--quiet", "--create", "private")
    roba.write("draft.py", "launch = 'secret'\n")
    record(lambda _: found(private))
    post().fails(64, "of the branch private", "is of feature")
    roba.commit()
    roba.git("switch", "--quiet", "feature")
    record(lambda _: found(private), head="private")
    assert post().ok.out.startswith("team/project#7: summary created; 1 new inline comment, 0 ")
    assert "Unannounced" not in str(github.comments)
    roba.git("clone", "--quiet", ".", "../other")
    roba("vet", "runs", "show", "latest", cwd="../other").fails(64, "no review of")
    assert "divides by zero" in roba("vet", "runs", "show", ours.run_id, cwd="../other").ok.out


def test_the_summarys_command_dismisses_a_finding_in_any_clone(roba, github, reviewed, send):
    send(reviewed(claim(title="It's $(touch ran) `zero`")))
    (command,) = re.findall(r"(?m)^roba vet dismiss .*", github.comments[0]["body"])
    roba.git("clone", "--quiet", "--single-branch", "--branch=main", ".", "../colleague")
    roba.shell(command[:-9], cwd="../colleague").fails(64, "--finding is damaged")
    script = f"{command.replace('TEXT', 'Guarded')}; git add .; git commit -qm Dismiss; git push -q"
    assert roba.shell(script, cwd="../colleague").ok
    assert reviewed(claim(title="It's $(touch ran) `zero`")).findings[0].dismissed == "Guarded"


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
