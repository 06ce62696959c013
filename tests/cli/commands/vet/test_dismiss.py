import pytest

from roba.vet.records.dismissals import PATH
from roba.vet.reports import FORMATS
from tests.support.reviews import claim, found


def test_each_of_two_findings_on_a_line_can_be_dismissed_from_a_report(roba, roles):
    script = {"finder": found(claim(), claim(title="Loses precision", confidence=0.8))}
    review = roles.review(script, quick=True)
    report = roba.write("../from-ci.json", FORMATS["json"](review))
    line = ("vet", "dismiss", review.findings[1].alias.lower(), "--reason", "Exact enough.")
    roba(*line).fails(64, "there is no finding", "--from")
    assert "Loses precision" in roba(*line, "--from", str(report)).ok.out
    assert [f.dismissed for f in roles.review(script, quick=True).findings] == [
        None,
        "Exact enough.",
    ]


@pytest.mark.parametrize("reason", [[], ["--reason", " "]])
def test_a_dismissal_needs_a_reason(roba, record, reason):
    roba("vet", "dismiss", record()[0].findings[0].alias, *reason).fails(64, "--reason")
    assert not roba.has(PATH)


def test_an_id_from_before_a_rename_is_found_in_a_later_report(roba, roles):
    old = roles.review({"finder": found(claim())}, quick=True).findings[0].alias
    roba.git("mv", "stats.py", "maths.py")
    roba.commit()
    script = {"finder": found(claim(file="maths.py"))}
    report = roba.write("../from-ci.json", FORMATS["json"](roles.review(script, quick=True)))
    assert roba("vet", "dismiss", old, "--reason", "Guarded.", "--from", str(report)).ok
    assert roles.review(script, quick=True).findings[0].dismissed == "Guarded."
