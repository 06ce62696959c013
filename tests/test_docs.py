"""The manual's `sh` and `python` blocks run, its `toml` blocks load, and its links hold."""

import re
import shutil
import sys
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from roba.config import document
from roba.vet.config.options import Tuning, flag_of
from roba.vet.config.tables import tables_in
from tests.support.model import say
from tests.support.reviews import claim, found, make_change, role_of, ruled, submit
from tests.support.sandbox import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in MarkdownIt().parse(page.read_text())
        if token.type == "fence" and token.info == language
    ]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def answer(request):
    if not any(tool.endswith("submit") for tool in request.tools):
        return say("scripted answer")
    outputs = {"verifier": ruled(), "coordinator": {"decisions": []}}
    return submit(outputs.get(role_of(request), found(claim(severity="MEDIUM"))))(request)


@pytest.fixture
def shell(roba, model):
    if not shutil.which("jq"):
        pytest.skip("the examples use jq")
    make_change(roba)
    roba.program("gh", 'echo "what gh prints for: $*"')
    model.script(answer)
    return roba.shell


@pytest.mark.parametrize("script", blocks("sh"))
def test_a_command_works_as_written(shell, script):
    assert shell(script).ok


@pytest.mark.parametrize("script", blocks("python"))
def test_a_program_works_as_written(shell, roba, script):
    assert roba.run([sys.executable, "-c", script]).ok


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_config_loads(text):
    data = document.parse(text, "the example")
    assert document.validate(data, "the example").keys() == data.keys()
    tables_in(data, "the example")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    tokens = (
        child for token in MarkdownIt().parse(page.read_text()) for child in token.children or []
    )
    for link in (urlsplit(token.attrs["href"]) for token in tokens if token.type == "link_open"):
        target = page.parent / link.path if link.path else page
        assert link.scheme or target.exists(), link
        assert link.scheme or not link.fragment or link.fragment in anchors(target), link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_limit_of_the_reviewer_is_documented():
    manual = (ROOT / "docs/vet.md").read_text()
    assert [key for key in Tuning.model_fields if flag_of(key) not in manual] == []
