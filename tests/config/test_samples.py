import re
import shutil
import tomllib

import pytest

from roba.cli.verbs import VERBS
from roba.config import document
from roba.config.pool import load_pool
from tests.support.config import settings_of
from tests.support.model import call
from tests.support.sandbox import ROOT

SAMPLES = ROOT / "config-samples"
ANNOTATED = (SAMPLES / "roba.sample.toml").read_text("utf-8")
STARTERS = ROOT / "roba/config/starters.toml"


@pytest.mark.parametrize("path", [*sorted(SAMPLES.rglob("*.toml")), STARTERS], ids=lambda p: p.name)
def test_a_sample_has_no_finding(roba, path):
    assert roba("config", "lint", path).ok.out == "0 findings\n"


def test_the_annotated_sample_has_a_valid_example_of_every_key():
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", ANNOTATED)
    data = document.validate(tomllib.loads(uncommented), "the sample")
    keys = data.keys() | data["profile"]["worker"].keys()
    assert keys == document.TOP_FIELDS.keys() | document.PROFILE_FIELDS.keys()
    assert data["permission_set"]["docs"].keys() == document.SET_FIELDS.keys()
    assert data["alias"]["why"].keys() == document.ALIAS_FIELDS.keys()


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/reference/cli.md").read_text("utf-8")
    keys = {**document.TOP_FIELDS, **document.PROFILE_FIELDS, **document.SET_FIELDS}
    assert [key for key in keys if not re.search(rf"`\[?{key}\b", manual)] == []


def test_the_annotated_sample_changes_no_plain_run(roba):
    roba.user_config(ANNOTATED)
    assert settings_of(roba).as_dict() == {}


def test_the_starters_are_read_only_and_pin_no_agent(roba):
    roba.user_config("full_auto = true")
    pool = load_pool(roba.project, roba.env)
    assert pool.names("profile") == ["commit-msg", "explain", "fix-build", "quick", "review"]
    assert pool.names("alias") == ["cm", "issue", "r", "review", "wtf"]
    calls = [["--profile", name] for name in pool.names("profile")]
    for argv in calls + [[name] for name in pool.names("alias")]:
        on = settings_of(roba, *argv).as_dict().keys()
        assert on & {"readonly", "full_auto", "allow_tool", "agent"} == {"readonly"}


def test_no_built_in_verb_takes_a_name_that_people_give_to_aliases():
    usual = {"review", "issue", "fix", "ship", "revise", "design", "draft", "commit-msg", "r", "cm"}
    assert not VERBS.keys() & {*usual, "wtf"}


def test_the_working_set_has_a_worker_with_a_receipt(roba):
    roba.user_config((SAMPLES / "working-set.toml").read_text("utf-8"))
    receipt = roba("--show-permissions", "--profile", "worker").ok.out
    assert receipt.startswith("all tools allowed (--full-auto from profile.worker)\n")


def test_the_reviewer_works_from_a_subfolder_as_its_comment_says(roba, model):
    shutil.copytree(SAMPLES / "reviewer", roba.project, dirs_exist_ok=True)
    roba.write("src/a.py", "old\n")
    roba.commit()
    roba.write("src/a.py", "new\n")
    model.script(call("StructuredOutput", findings=[]))
    outcome = roba("--profile", "review", "is this safe to merge?", cwd="src")
    assert outcome.ok.out.split() == ["{", '"findings":', "[]", "}"]
    assert "-old\n+new" in model.first.text
