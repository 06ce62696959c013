"""The SARIF schema here is OASIS's, as Microsoft's package jest-sarif (MIT) ships it."""

import json
from pathlib import Path

import jsonschema
import pytest
from markdown_it import MarkdownIt

from roba import UnusableError
from roba.vet.reports import FORMATS
from roba.vet.reports.markdown import markdown
from roba.vet.result.severity import Severity
from tests.support.reviews import FIX, QUOTE, claim, found, ruled

SARIF = json.loads(Path(__file__).with_name("sarif-2.1.0.schema.json").read_text("utf-8"))
HOSTILE = (
    "# Top\n\n![x](https://example.com/x.png) <img src=x> [a](b) https://example.com @team #1 "
    "`kept <b>` \\`<i>` ``` \x1b[2J\r\n::error::forged 100% {0}"
)
ODD_NAME = "a b,c:é`[1].py"


@pytest.fixture
def review(roles, roba):
    roba.write(ODD_NAME, "x = '```'\n")
    roba.write("logo.png", b"\x89PNG\0")
    hostile = claim(
        title=HOSTILE,
        description=HOSTILE,
        severity="LOW",
        file=ODD_NAME,
        code_quote="x = '```'",
        fixed_code="```\n::error::forged\n<img src=x>",
    )
    invented = claim(title=HOSTILE, code_quote="nowhere", severity="LOW")
    claims = found(hostile, claim(cwe="cwe 369"), invented)
    script = {"finder": claims | {"summary": HOSTILE}, "verifier": ruled(reasoning=HOSTILE)}
    return roles.review(script)


@pytest.fixture
def failed(roles):
    return roles.review({"finder": UnusableError("it did not submit")})


def test_markdown_has_findings_worst_first_drops_and_coverage(review):
    text = markdown(review)
    assert text.startswith("# 2 findings, 2 of 3 files read\n")
    assert text.index("## HIGH") < text.index("## LOW") < text.index("ungrounded code quote")
    assert f"```diff\n-{QUOTE}\n+{FIX}\n```" in text
    assert "- `logo.png`: skipped (binary)" in text


def test_a_models_text_is_no_markup_and_no_command(review):
    text = markdown(review)
    page = MarkdownIt("commonmark").render(text)
    assert not any(tag in page for tag in ("<img", "<a ", "<b>", "<i>", "@team", "\x1b"))
    assert (page.count("<h1>"), "<code>kept &lt;b&gt;</code>" in page) == (1, True)
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_a_cut_report_keeps_the_worst_whole(review):
    text = markdown(review, most_characters=1000)
    assert len(text) <= 1000
    assert ("## HIGH" in text, "## LOW" in text, text.count("```") % 2) == (True, False, 0)
    assert text.endswith("`--json` has all of it.")


def test_no_format_calls_a_failed_review_clean(failed):
    assert markdown(failed).startswith("# Incomplete")
    assert json.loads(FORMATS["json"](failed))["result"]["incomplete"] is True
    assert FORMATS["github"](failed).startswith("::error title=roba vet is incomplete::")
    assert json.loads(FORMATS["rdjson"](failed))["diagnostics"][-1]["severity"] == "ERROR"
    (run,) = json.loads(FORMATS["sarif"](failed))["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_sarif_is_valid(review, failed):
    for each in (review, failed):
        jsonschema.validate(json.loads(FORMATS["sarif"](each)), SARIF)


def test_sarif_places_marks_and_fixes_a_finding(review):
    known = review.model_copy(update={"findings": [f.but(baselined=True) for f in review.findings]})
    first, second = json.loads(FORMATS["sarif"](known))["runs"][0]["results"]
    assert (first["ruleId"], first["level"], first["baselineState"]) == (
        "CWE-369",
        "error",
        "unchanged",
    )
    assert first["partialFingerprints"]["roba/v1"] == review.findings[0].fingerprint
    assert first["fixes"][0]["artifactChanges"][0]["replacements"] == [
        {"deletedRegion": {"startLine": 3, "endLine": 3}, "insertedContent": {"text": FIX}}
    ]
    uri = second["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == "a%20b%2Cc%3A%C3%A9%60%5B1%5D.py"
    assert "\\[a\\](b)" in second["message"]["text"]


def test_code_scanning_gets_its_fingerprints_rule_texts_and_severities(review):
    high, low = review.findings
    critical = high.but(id="other", severity=Severity.CRITICAL, dismissed="it is guarded")
    report = json.loads(
        FORMATS["sarif"](review.model_copy(update={"findings": [critical, high, low]}))
    )
    jsonschema.validate(report, SARIF)
    results = report["runs"][0]["results"]
    rules = {rule["id"]: rule for rule in report["runs"][0]["tool"]["driver"]["rules"]}
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in results}) == 3
    scores = [rules[each["ruleId"]]["properties"].get("security-severity") for each in results]
    assert scores == ["9.5", "8.0", None]
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in rules.values())
    assert results[0]["suppressions"][0]["justification"] == "it is guarded"


def test_rdjson_has_a_suggestion_for_whole_lines_and_names_what_went_unread(review):
    first, _, unread = json.loads(FORMATS["rdjson"](review))["diagnostics"]
    lines = {"start": {"line": 3}, "end": {"line": 3}}
    assert (first["location"], first["severity"]) == ({"path": "stats.py", "range": lines}, "ERROR")
    assert first["suggestions"] == [{"range": lines, "text": FIX}]
    assert unread["location"] == {"path": "logo.png"}


def test_each_annotation_is_one_escaped_line(review):
    summary, first, second = FORMATS["github"](review).splitlines()
    assert "%0Alogo.png: binary" in summary
    assert first.startswith("::error file=stats.py,line=3,endLine=3,title=HIGH%3A Empty input")
    assert second.startswith("::notice file=a b%2Cc%3Aé`[1].py,line=1,")
    assert "%0A::error::forged 100%25" in second


def test_a_report_that_just_fits_is_not_cut(review):
    text = markdown(review)
    assert markdown(review, most_characters=len(text)) == text


def test_a_quote_without_a_fix_is_no_workflow_command(roles, roba):
    roba.write("main.cpp", "::error::forged\n")
    unfixed = claim(file="main.cpp", code_quote="::error::forged", fixed_code="")
    text = markdown(roles.review({"finder": found(unfixed)}, quick=True))
    assert "::error::forged" in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_the_headline_counts_the_findings_of_a_survey_that_only_searched(roles):
    review = roles.review({"finder": found(claim()), "verifier": ruled()}, scope="repo")
    assert markdown(review).startswith("# 1 finding, 0 of 2 files read")


@pytest.mark.parametrize("name", ["markdown", "sarif", "rdjson", "github"])
def test_no_format_hides_that_a_review_is_degraded(roles, name):
    text = FORMATS[name](roles.review({"finder": found(claim(confidence=90))}))
    assert "degraded" in text.lower()
    assert "1 malformed finding had to be dropped" in text
