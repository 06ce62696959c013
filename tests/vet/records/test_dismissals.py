import json
import shutil
from pathlib import Path

import pytest

from roba import ConfigError
from roba.vet.records.dismissals import PATH, dismiss
from roba.vet.reports import FORMATS
from roba.vet.reports.markdown import for_screen
from tests.support.records import store_of
from tests.support.reviews import AFTER, claim, found, ruled

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def review(roles):
    def run(*claims, **options):
        script = {"finder": found(*claims or [claim()])}
        return roles.review(script, quick=True, max_severity="HIGH", **options)

    return run


@pytest.fixture
def dismissed(review, roba):
    (finding,) = review().findings
    assert dismiss(roba.project, finding, 'It is "never" empty: $Id$\n')
    return finding


def test_a_dismissal_outlives_a_move_and_new_words_but_excuses_nothing_worse(
    dismissed, review, roba
):
    roba.write("stats.py", "import os\n\n" + AFTER)
    reworded = claim(title="Zero divides", code_quote=AFTER)
    result = review(reworded, claim(title="Worse", severity="CRITICAL"))
    assert [f.dismissed for f in result.findings] == [None, 'It is "never" empty: $Id$']
    assert [f.title for f in result.blocking] == ["Worse"]


def test_a_dismissal_excuses_no_other_defect_on_its_line(dismissed, review):
    assert [f.title for f in review(claim(title="Loses precision")).blocking] == ["Loses precision"]


def test_a_change_cannot_commit_its_own_excuse(dismissed, review, roba):
    assert review(head="HEAD").blocking
    roba.write(".gitattributes", "*.toml ident\n")  # the checkout then differs from the commit
    roba.commit()
    (roba.project / PATH).unlink()
    roba.git("checkout", PATH)
    result = review()
    assert (len(result.blocking), "will count once merged" in result.notes[0]) == (1, True)
    assert "counts once merged" in for_screen(result).rpartition("## 1 finding")[2]


def test_nor_can_it_link_to_one(dismissed, review, roba):
    (roba.project / ".roba").rename(roba.project / "elsewhere")
    (roba.project / ".roba").symlink_to("elsewhere")
    roba.commit()
    assert review().blocking


def test_a_merged_dismissal_counts_for_everyone(dismissed, review, roba):
    roba.git("switch", "--quiet", "main")
    roba.commit()
    roba.git("rebase", "--quiet", "main", "feature")
    result = review(head="HEAD")
    assert (result.blocking, result.notes) == ([], [])


def test_the_file_keeps_what_it_had_and_gets_no_entry_twice(review, roba):
    saved = b"\xef\xbb\xbf# ours\r\n# no line end"
    path, (finding,) = roba.write(PATH, saved), review().findings
    assert [dismiss(roba.project, finding, "False.") for _ in range(2)] == [True, False]
    assert path.read_bytes().startswith(saved + b"\r\n")
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert not review().blocking


@pytest.mark.parametrize("text", ["[[finding", '[[finding]]\nfile = "stats.py"', "findings = []"])
def test_a_faulty_file_is_named_excuses_nothing_and_is_left_alone(review, roba, text):
    path = roba.write(PATH, text)
    result = review()
    assert (len(result.blocking), PATH in result.notes[0]) == (1, True)
    with pytest.raises(ConfigError, match=PATH):
        dismiss(roba.project, result.findings[0], "False.")
    assert path.read_text() == text


@pytest.mark.parametrize(("severity", "excused"), [("HIGH", True), ("CRITICAL", False)])
@pytest.mark.parametrize("is_released", [False, True])
def test_a_baseline_goes_by_code_and_excuses_nothing_worse(
    review, roba, severity, excused, is_released
):
    report = RELEASED / "result.json"
    if not is_released:
        report = roba.write("../known.json", FORMATS["json"](review()))
    reworded = claim(title="Zero divides", code_quote=AFTER, severity=severity)
    assert review(reworded, baseline=report).findings[0].baselined is excused


def test_a_baseline_of_fingerprints_alone_still_serves(review, roba):
    marks = {"findings": [{"fingerprint": review().findings[0].fingerprint.upper()}]}
    assert not review(baseline=roba.write("../known.json", json.dumps(marks))).blocking


def test_a_record_of_the_first_release_opens_and_can_be_gone_on_from(review, roba):
    store = store_of(roba)
    shutil.copytree(RELEASED, store.folder / "released")
    old = store.find("latest").review()
    assert all("Empty input divides by zero" in report(old) for report in FORMATS.values())
    result = review(claim(title="Reworded"), since=old.run_id)
    assert [(f.title, f.status) for f in result.blocking] == [(old.findings[0].title, "open")]


def test_the_files_of_the_second_release_open_whole_and_still_apply(roles, roba):
    stored, store = RELEASED.with_name("released-0.2.0"), store_of(roba)
    shutil.copytree(stored, store.folder / "released")
    (record,), report = store.records(), json.loads((stored / "result.json").read_text())
    assert record.review().model_dump(mode="json").items() >= report.items()
    roba.git("switch", "--quiet", "main")
    for name in ("vet.toml", "dismissed.toml"):
        roba.write(f".roba/{name}", (stored / name).read_bytes())
    roba.commit()
    roba.git("switch", "--quiet", "feature")
    result = roles.review({"verifier": ruled()}, since=record.run.run_id)
    assert [f.dismissed for f in result.findings] == ["Callers never pass an empty list."]
    assert (result.max_severity, result.rules, roles.of("finder")) == ("HIGH", report["rules"], [])
