"""The steps of the action and of the sample workflow, run by a shell. No runner is involved."""

import os
import shutil

import pytest
import yaml

from tests.support.github import NUMBER
from tests.support.reviews import cast, claim, found, ruled, submit
from tests.support.sandbox import ROBA, ROOT

pytestmark = pytest.mark.forge

SAMPLE = ROOT / "config-samples/vet-pull-request.yml"
EVENT = {"BASE": "main", "HEAD": "feature", "TITLE": "-$(touch ran)", "BODY": '"; touch ran'}


@pytest.fixture
def run(roba, model, github):
    """Runs the step of that name. Only a step that declares the token gets it."""
    cast(model, finder=submit(found(claim())), verifier=submit(ruled()))
    temp = roba.folder / "tmp"
    (temp / "roba/bin").mkdir(parents=True)
    (temp / "roba/bin/roba").symlink_to(ROBA)
    roba.env |= {"RUNNER_TEMP": str(temp), "GITHUB_REF": f"refs/pull/{NUMBER}/merge"}
    roba.env |= {name: str(temp / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}

    def run_step(steps, name, cwd=".", **variables):
        (step,) = (each for each in steps if each.get("name") == name)
        assert variables.keys() <= step.get("env", {}).keys()
        assert "${{" not in step["run"]
        given = github.env if "GITHUB_TOKEN" in step.get("env", {}) else {}
        return roba.shell(step["run"], env=given | variables, cwd=cwd)

    return run_step


def test_the_sample_reviews_in_one_job_and_posts_in_another(roba, github, run):
    jobs, temp = yaml.safe_load(SAMPLE.read_text())["jobs"], roba.folder / "tmp"
    assert jobs["vet"]["permissions"] == {"contents": "read"}
    assert run(jobs["vet"]["steps"], "Review", **EVENT).code == 3
    assert "divides by zero" in (temp / "GITHUB_STEP_SUMMARY").read_text()
    assert run(jobs["vet"]["steps"], "Report").ok
    assert run(jobs["post"]["steps"], "Post", cwd=temp, PR=NUMBER).ok
    assert (len(github.inline), len(github.comments), roba.has("ran")) == (1, 1, False)


def test_the_action_posts_before_it_fails(roba, github, run):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]

    def review(**inputs):
        (written := roba.folder / "tmp/GITHUB_OUTPUT").write_text("")
        out = run(steps, "Review", **EVENT, MAX_SEVERITY="HIGH", **inputs).ok.out
        return out, dict(line.split("=") for line in written.read_text().splitlines())

    out, outputs = review(ARGS="--quick\n--exclude *.py --exclude=x", POST="true")
    assert (outputs["status"], "::notice" in out) == ("0", False)
    out, outputs = review(ARGS="--quick", POST="false")
    assert "\n::error file=stats.py,line=3" in out
    assert run(steps, "Post", REPORT=outputs["report"]).ok
    assert (run(steps, "Verdict", STATUS=outputs["status"]).code, len(github.inline)) == (3, 1)
    assert review(ARGS="--no-such-flag", POST="true")[1] == {"status": "64"}
    assert not roba.has("ran")


def test_actionlint_accepts_the_sample_and_a_use_of_the_action(roba):
    roba.commit()
    shutil.copy(ROOT / "action.yml", roba.project)
    roba.write(".github/workflows/sample.yml", SAMPLE.read_bytes())
    for name, code in (("max-severity", 0), ("no-such-input", 1)):
        job = {"runs-on": "ubuntu-latest", "steps": [{"uses": "./", "with": {name: "LOW"}}]}
        roba.write(".github/workflows/use.yml", {"on": "pull_request", "jobs": {"vet": job}})
        outcome = roba.run([os.environ["TEST_ACTIONLINT"]])
        assert outcome.code == code, outcome.out
