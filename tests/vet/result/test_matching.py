import pytest

from roba.vet import Finding, Severity
from roba.vet.result.finding import fingerprint
from roba.vet.result.matching import KnownFinding, anchors_of, is_same, is_same_defect, pair_up

MEAN = "def mean(values):\n    total = sum(values)\n    return total / len(values)\n"
COPY = MEAN.replace("mean", "average")
CHECKS = "func f() {\n\ta()\n\tif err != nil {\n\t}\n\tb()\n\tif err != nil {\n\t}\n}\n"


def at(text, start, end=None, **changes):
    end = end or start
    quote = "\n".join(text.splitlines()[start - 1 : end])
    fields = {"title": "Divides by zero", "file": "stats.py", "cwe": None, "description": ""}
    anchors = [name for line in anchors_of(text, start, end) for name in line]
    finding = Finding.model_construct(
        code_quote=quote, fingerprint=fingerprint("stats.py", quote), anchors=anchors, **fields
    )
    severity = Severity(changes.pop("severity", "HIGH"))
    return finding.but(id=changes.get("title", "id"), severity=severity, **changes)


@pytest.mark.parametrize(
    ("later", "same"),
    [
        (at("import os\n\n" + MEAN, 5, title="Other words"), True),
        (at(MEAN, 2, 3), True),
        (at(MEAN.replace("    ", "\t").replace("\n", "\r\n"), 3), True),
        (at(MEAN.replace("len(values)", "len(values)  # noqa"), 3), True),
        (at(COPY, 3), True),  # the function has a new name
        (at(COPY + MEAN, 6), True),
        (at(COPY + MEAN, 3), False),  # a copy of the line, where the first one stood
        (at(MEAN, 2), False),
        (at(MEAN, 3, file="other.py"), False),
        (at(MEAN, 3, cwe="CWE-369"), True),
        (at(MEAN, 3, cwe="CWE-89"), False),
    ],
)
def test_findings_are_the_same_where_their_code_overlaps(later, same):
    known = KnownFinding.of(at(MEAN, 3, cwe="CWE-369")).model_copy(update={"code_quote": ""})
    assert is_same(later, known) is same


def test_a_line_that_recurs_joins_no_findings():
    assert not is_same(at(CHECKS, 2, 4), at(CHECKS, 5, 7))


@pytest.mark.parametrize(
    ("quote", "same"),
    [("total / len(values)", True), (MEAN, True), ("total = sum(values)", False), ("", False)],
)
def test_a_sighting_without_anchors_goes_by_its_quote(quote, same):
    assert is_same(at(MEAN, 3), KnownFinding(file="stats.py", code_quote=quote)) is same


def test_a_known_finding_stands_for_the_one_most_like_it_and_for_no_worse_one():
    known = KnownFinding.of(at(MEAN, 3))
    worse = at(MEAN, 3, title="Divides by zero", severity="CRITICAL")
    other, reworded = at(MEAN, 3, title="Loses precision"), at(MEAN, 2, 3, title="Zero divides")
    assert pair_up([worse, other, reworded], [known]) == {"Zero divides": known}


@pytest.mark.parametrize(
    ("first", "later", "same"),
    [
        ("Empty input divides by zero", "Division by zero on an empty list", True),
        ("SQL injection in `find_user`", "Possible SQL injection through name", True),
        ("Empty input divides by zero", "Empty input is logged with its password", False),
        ("SQL injection in find_user", "Command injection in find_user", False),
        ("Missing null check in mean()", "Missing permission check in mean()", False),
        ("total overflows", "total is leaked", False),
        ("", "An entry that was written by hand may have no title", True),
    ],
)
def test_two_defects_on_one_line_are_told_apart_by_their_words(first, later, same):
    known = KnownFinding.of(at(MEAN, 3, title=first))
    assert is_same_defect(at(MEAN, 3, title=later), known) is same
