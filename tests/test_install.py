"""roba as users get it: from a wheel or a git URL, outside the checkout, with no extra."""

import subprocess
import sys
import venv

import pytest

from tests.support.model import call, say
from tests.support.reviews import cast, claim, found, make_change, ruled, submit
from tests.support.sandbox import ROOT

pytestmark = pytest.mark.install


@pytest.fixture(scope="module", params=["wheel", "git"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        # By way of the source archive, so that this is proved whole too.
        subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
        (source,) = folder.glob("*.whl")
    venv.create(folder / "env", with_pip=True)
    subprocess.run([folder / "env/bin/pip", "install", "--quiet", source], check=True)
    return folder / "env"


@pytest.fixture
def installed(roba, prefix):
    return lambda *arguments, **details: roba.run([prefix / "bin/roba", *arguments], **details)


def test_a_starter_alias_runs_and_a_write_is_refused(installed, roba, model):
    roba.program("gh", 'echo "the diff of $3"')
    model.script(call("Write", file_path="x.txt", content="x"), say("reviewed"))
    assert installed("review", "42", "--json").ok.result["result"] == "reviewed"
    assert ("the diff of 42" in model.first, roba.has("x.txt")) == (True, False)


def test_the_gate_the_sample_and_the_rates_are_there(installed, roba):
    installed("policy", "check", "Bash", "git log; rm x", "--allow-tool", "Bash(git:*)").fails(77)
    assert installed("profile", "init").ok
    sample = (ROOT / "config-samples/roba.sample.toml").read_text()
    assert (roba.home / ".config/roba.toml").read_text() == sample
    assert installed("cost", "--json").ok.result["total_tokens"] == 0


def test_vet_has_its_prompts_its_hook_and_its_skill(installed, roba, model):
    make_change(roba)
    cast(model, finder=submit(found(claim())), verifier=submit(ruled()))
    assert "## HIGH" in installed("vet").ok.out
    assert installed("vet", "gate", "enable", "--json").ok.result["enabled"]
    assert installed("skill", "install").ok
    assert (roba.home / ".agents/skills/roba/SKILL.md").exists()


def test_the_man_pages_and_the_samples_are_installed(prefix):
    pages = {path.name for path in prefix.glob("share/man/man?/*")}
    assert pages == {"roba.1", "roba.toml.5", "roba-template.7"}
    assert (prefix / "share/roba/config-samples/reviewer/findings.json").exists()


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["vet", "--protocol", "anthropic", "--model", "m"], "providers"),
        (["vet", "--protocol", "goose"], "goose"),
        (["vet", "broker"], "broker"),
    ],
)
def test_a_missing_extra_gives_the_install_command(installed, roba, arguments, extra):
    make_change(roba)
    installed(*arguments).fails(78, f"pip install '.[{extra}]'")
