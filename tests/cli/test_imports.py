"""Start-up time is mostly imports, so a plain run must load no slow library."""

import sys

import pytest

SLOW_STANDARD_MODULES = {"asyncio", "dataclasses", "http", "logging", "shutil", "ssl", "tempfile"}


@pytest.fixture(autouse=True)
def configured(roba):
    roba.write("roba.toml", "max_turns = 5\n[profile.quick]\neffort = 'low'")
    roba.commit()


def test_a_plain_run_imports_only_click_and_nothing_slow(roba):
    # Python 3.13 leaves a private module out of its list of standard ones.
    packages = {name.partition(".")[0] for name in roba.imports("hi") if not name.startswith("_")}
    assert packages - sys.stdlib_module_names == {"roba", "click"}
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
