"""Start-up time is mostly imports, so a new one on the path of a plain run must be a choice."""

import sys

OWN = {
    "roba": "errors suggest text version",
    "roba.claude": "binary conversation failures gatekeeper launch observer permission_flags "
    "settings_files transcript verification wire",
    "roba.cli": "app dispatch error_handler main verbs",
    "roba.cli.args": "flags parser",
    "roba.cli.ask": "outcome run",
    "roba.config": "document environment kinds option options pool resolve settings source trust "
    "widening",
    "roba.config.topics": "config limits model output permissions prompt sessions",
    "roba.output": "answer console envelope progress trace",
    "roba.policy": "decision file_gate gate paths policy rules tools",
    "roba.pricing": "tokens",
    "roba.prompt": "compose framing git_context stdin variables",
    "roba.run": "answer attempts checks plan policy refusal run session",
    "roba.sessions": "store",
    "roba.system": "files git json_data process",
}
SLOW_STANDARD_MODULES = {"asyncio", "dataclasses", "http", "logging", "shutil", "ssl", "tempfile"}


def test_a_plain_run_imports_these_modules_and_no_others(roba):
    roba.write("roba.toml", "max_turns = 5\n[profile.quick]\neffort = 'low'")
    roba.commit()
    modules = roba.imports("hi")
    # Python 3.13 leaves a private module out of its list of standard ones.
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}
    own = {f"{package}.{name}" for package, names in OWN.items() for name in names.split()}
    assert packages - sys.stdlib_module_names == {"click", "roba"}
    assert {name for name in modules if name.startswith("roba")} == own | OWN.keys()
    assert packages & SLOW_STANDARD_MODULES == set()
