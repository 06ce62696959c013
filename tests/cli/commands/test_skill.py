import re
import shlex
import shutil

import click
import pytest
import yaml

from man.generate import exit_statuses
from roba import skill
from roba.cli.app import App
from roba.cli.args import parser
from roba.cli.commands.vet.doctor import check_skill
from roba.cli.verbs import VERBS, load_verb
from roba.config.options import OPTIONS
from roba.vet.result.finding import Finding
from roba.vet.result.review import Review
from tests.support.reviews import cast, claim, found, make_change, ruled, submit
from tests.support.sandbox import ROOT

TEXT = skill.BUNDLED.read_text("utf-8")
DELEGATING, REVIEWING = TEXT.split("## Review a change")


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_its_front_matter_is_what_agents_expect():
    matter = yaml.safe_load(TEXT.split("---\n")[1])
    assert matter["name"] == skill.SkillFolder(ROOT).file.parent.name
    assert 0 < len(matter["description"]) <= 1024


def test_its_exit_codes_are_the_real_ones():
    taught = set(re.findall(r"(?m)^\| (\d+) \| `(\w+)`", TEXT))
    assert taught == {(str(error.exit_code), error.kind) for error in exit_statuses()}


def test_its_flags_are_real_ones():
    review = load_verb("vet").commands["review"]
    assert set() < flags_in(DELEGATING) <= {option.flag for option in OPTIONS.values()}
    assert set() < flags_in(REVIEWING) <= {flag for param in review.params for flag in param.opts}


def test_its_commands_are_real_ones():
    lines = re.findall(r"(?m)(?:^|\| |`)roba ([^|`>\n]+)", re.sub(r"(?m)^roba (?!-|vet)", "", TEXT))
    assert len(lines) > 8
    for first, *rest in map(shlex.split, lines):
        if first not in VERBS:
            assert parser.parse([first, *rest]).values
            continue
        command = load_verb(first)
        while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
            command = command.commands[rest.pop(0)]


def test_its_fields_and_assessments_are_real_ones():
    fields = {*Review.model_fields, *Review.model_computed_fields}
    assert set(re.findall(r"\.result\.(\w+)", REVIEWING)) <= fields
    assert set(re.findall(r"`([a-z_]+)`", REVIEWING)) <= Finding.model_fields.keys()
    real = re.findall(r'"([A-Z_]{7,})"', (ROOT / "roba/vet/result/review.py").read_text())
    assert set(re.findall(r"(?m)^\| `([A-Z_]+)`", REVIEWING)) == set(real)


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_its_review_example_runs(roba, model):
    make_change(roba)
    cast(model, finder=submit(found(claim())), verifier=submit(ruled()))
    lines = roba.shell(re.search(r"(?s)```sh\n(.*?)```", REVIEWING)[1]).ok.out.splitlines()
    assert lines[:2] == ["FINDINGS_PRESENT", "HIGH stats.py:3 Empty input divides by zero"]


def test_claudes_folder_is_suggested_and_written_only_when_named(roba):
    (claudes := roba.home / "my claude").mkdir()
    (roba.home / ".config/polytoken").mkdir(parents=True)
    roba.env["CLAUDE_CONFIG_DIR"] = claudes
    suggestion = roba("skill", "install").ok.err.partition(": ")[2]
    assert (roba.home / ".agents/skills/roba/SKILL.md").read_text() == TEXT
    assert (roba.home / ".config/polytoken/skills/roba/SKILL.md").read_text() == TEXT
    assert list(claudes.iterdir()) == []
    assert [row["state"] for row in roba("skill", "status", "--json").result][-1] == "missing"
    assert roba.shell(suggestion).ok
    assert (claudes / "skills/roba/SKILL.md").read_text() == TEXT


def test_an_old_copy_is_reported_and_brought_up_to_date(roba, monkeypatch):
    (place,) = skill.usual_places(roba.env)
    with monkeypatch.context() as patch:
        patch.setattr(skill, "BUNDLED", roba.write("SKILL.md", "an earlier skill\n"))
        place.install()
    assert (place.state(), check_skill(App(roba.env)).status) == ("outdated", "warn")
    assert roba("skill", "install").ok
    assert (place.file.read_text(), list(place.parent.rglob("*.bak"))) == (TEXT, [])


def test_an_edited_copy_is_replaced_only_by_force_and_is_kept(roba):
    file = roba.write("skills/roba/SKILL.md", "my own")
    roba("skill", "install", "--dir", "skills").fails(78, "--force")
    assert file.read_text() == "my own"
    assert roba("skill", "install", "--dir", "skills", "--force").ok
    assert (file.read_text(), file.with_name("SKILL.md.1.bak").read_text()) == (TEXT, "my own")
    assert not (roba.home / ".agents").exists()


def test_a_copy_that_git_gave_crlf_is_current(roba):
    roba.write("roba/SKILL.md", TEXT.replace("\n", "\r\n").encode())
    assert skill.SkillFolder(roba.project).state() == "current"


def test_a_folder_that_cannot_be_one_is_explained(roba):
    roba("skill", "install", "--dir", roba.write("a-file")).fails(78, "cannot write")
    roba("skill", "install", "--dir", "").fails(64, "empty")
