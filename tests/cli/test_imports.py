"""Start-up time is mostly imports, so a new one on the path of a plain run must be a choice."""

import sys

OWN = {
    "roba": "errors files git process suggest",
    "roba.claude": "binary conversation endings gatekeeper launch observer permissions "
    "settings_files tokens transcript verification wire",
    "roba.cli": "app ask boundary delivery dispatch flags main parser verbs",
    "roba.config": "document environment kinds option options pool resolve settings source trust "
    "widening",
    "roba.output": "answer console envelope progress text trace",
    "roba.policy": "decision file_gate gate paths policy rules tools",
    "roba.prompt": "compose framing repository stdin variables",
    "roba.run": "answer checks permissions plan refusal runner",
    "roba.sessions": "choice store",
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
