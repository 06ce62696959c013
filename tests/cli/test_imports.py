"""Start-up time is mostly imports, so a new one before claude starts must be a choice."""

import sys

import pytest

BEFORE_CLAUDE = {
    "roba": "errors suggest text version",
    "roba.claude": "binary launch passed_settings permission_flags settings_files wire",
    "roba.cli": "app dispatch error_handler main verbs",
    "roba.cli.args": "parser values words",
    "roba.cli.ask": "run",
    "roba.config": "document duration environment inheritance kinds option options "
    "foreign_git permission_sets pool project resolve settings source trust widening",
    "roba.config.topics": "config limits model output permissions prompt sandbox sessions",
    "roba.output": "console envelope",
    "roba.policy": "briefing decision denied_paths file_gate paths policy rules tools",
    "roba.prompt": "message",
    "roba.run": "plan policy policy_warnings preflight refusal run session",
    "roba.sessions": "store",
    "roba.system": "files git git_index json_data process",
}
SLOW_STANDARD_MODULES = {"asyncio", "dataclasses", "http", "logging", "shutil", "ssl", "tempfile"}
LISTER = """
import sys
def listen(event, arguments):
    if event == "subprocess.Popen" and str(arguments[0]).endswith("claude"):
        print(*sys.modules, file=sys.stderr)
sys.addaudithook(listen)
from roba.cli.main import main
main()
"""


@pytest.fixture(autouse=True)
def configured(roba):
    roba.write("roba.toml", "max_turns = 5\n[profile.quick]\neffort = 'low'")
    roba.commit()


def test_these_modules_and_no_others_load_before_claude_starts(roba):
    modules = roba.run([sys.executable, "-c", LISTER, "hi"]).ok.err.split()
    own = {
        f"{package}.{name}" for package in BEFORE_CLAUDE for name in BEFORE_CLAUDE[package].split()
    }
    assert {name for name in modules if name.startswith("roba")} == own | BEFORE_CLAUDE.keys()


def test_a_plain_run_imports_no_library_and_nothing_slow(roba):
    # Python 3.13 leaves a private module out of its list of standard ones.
    packages = {name.partition(".")[0] for name in roba.imports("hi") if not name.startswith("_")}
    assert packages - sys.stdlib_module_names == {"roba"}
    assert packages & SLOW_STANDARD_MODULES == set()


@pytest.mark.parametrize(
    ("config", "flags", "code"),
    [
        ("", ["--dry-run"], 0),
        ("max_turn = 5", [], 78),
        ("prepend = ['gone.md']", [], 78),
        ("json_schema = 'gone.json'", [], 78),
        ("trace = '/'", [], 78),
    ],
)
def test_a_dry_run_and_a_config_error_start_no_claude(roba, config, flags, code):
    roba.program("claude", "touch started")
    roba.user_config(config)
    assert (roba(*flags, "hi").code, roba.has("started")) == (code, False)
