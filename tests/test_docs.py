"""The manual's `sh` and `python` blocks run, its `toml` loads, and its links and limits hold."""

import re
import shutil
import sys
from pkgutil import resolve_name
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from roba.config import document
from roba.run.answer import Answer
from roba.vet.config.options import Tuning, flag_of
from roba.vet.config.tables import tables_in
from tests.support.model import say
from tests.support.reviews import claim, found, make_change, role_of, ruled, submit
from tests.support.sandbox import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(language):
    return [
        pytest.param(token.content, id=f"{name_of(page)}:{token.map[0] + 1}")
        for page in PAGES
        for token in MarkdownIt().parse(page.read_text())
        if token.type == "fence" and token.info == language
    ]


def commands():
    """Yield each `sh` block with the `text output` block that follows it, if one does."""
    for page in PAGES:
        tokens = MarkdownIt().parse(page.read_text())
        for token, after in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
            if token.type == "fence" and token.info == "sh":
                output = after.content if after.info == "text output" else "..."
                yield pytest.param(token.content, output, id=f"{name_of(page)}:{token.map[0] + 1}")


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    """Yield the file and the fragment of each link that stays in the repository."""
    for block in MarkdownIt().parse(page.read_text()):
        for token in block.children or []:
            if token.type == "link_open" and not (link := urlsplit(token.attrs["href"])).scheme:
                yield (page.parent / link.path).resolve() if link.path else page, link.fragment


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


@pytest.mark.parametrize(("script", "output"), list(commands()))
def test_a_command_works_as_written(shell, script, output):
    done = shell(script).ok
    pattern = ".*".join(re.escape(part.strip()) for part in output.split("..."))
    assert re.fullmatch(pattern, (done.err + done.out).strip(), re.DOTALL), done.err + done.out


def test_the_guides_workflow_is_the_sample():
    (shown,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/pull-requests.md").read_text())
    sample = (ROOT / "config-samples/vet-pull-request.yml").read_text()
    assert shown == re.sub(r"(?m)^ *#.*\n", "", sample)


@pytest.mark.parametrize("script", blocks("python"))
def test_a_program_works_as_written(shell, roba, script):
    assert roba.run([sys.executable, "-c", script]).ok


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_config_loads(text):
    data = document.parse(text, "the example")
    assert document.validate(data, "the example").keys() == data.keys()
    tables_in(data, "the example")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, fragment in links(page):
        assert target.exists(), target
        assert not fragment or fragment in anchors(target), (target, fragment)


def test_every_page_can_be_reached_from_the_readme():
    reached = PAGES[:1]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - {*reached}
    assert [name_of(page) for page in PAGES if page not in reached] == []


def test_every_limit_of_the_reviewer_is_documented():
    manual = "".join(page.read_text() for page in PAGES if page.name.startswith("vet"))
    assert [key for key in Tuning.model_fields if flag_of(key) not in manual] == []


def test_each_limit_is_the_figure_of_the_constant_named_beside_it():
    page = (ROOT / "docs/reference/limits.md").read_text()
    units = {"": 1, "s": 1, "hours": 3600, "days": 86400, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
    stated = re.findall(r"(\d[\d,]*) (\w*) ?<!-- ([\w.]+) -->", page)
    assert len(stated) == page.count("<!--")
    figures = {name: int(number.replace(",", "")) * units[unit] for number, unit, name in stated}
    assert figures == {name: resolve_name(f"roba.{name}") for name in figures}


def test_the_reference_names_every_field_of_an_answer_and_every_error():
    page = (ROOT / "docs/reference/output.md").read_text()
    errors = [name for name in resolve_name("roba.__all__") if name.endswith("Error")]
    assert [name for name in (*Answer._fields, *errors) if f"`{name}`" not in page] == []
