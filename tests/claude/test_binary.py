import pytest

from roba.claude import binary
from roba.claude.binary import find_claude, require_version
from roba.errors import ConfigError, PolicyError


def test_the_variable_beats_the_path_and_the_path_beats_the_extra(roba):
    other, path = roba.program("other claude", "true"), {"PATH": str(roba.bin)}
    assert find_claude(path | {"ROBA_CLAUDE_BIN": f" {other} "}) == other
    assert find_claude(path | {"ROBA_CLAUDE_BIN": "other claude"}) == other
    assert find_claude(path) == roba.bin / "claude"
    assert find_claude({"PATH": str(roba.home)}).parts[-2:] == ("_bundled", "claude")


def test_a_relative_folder_on_the_path_cannot_supply_claude(roba, monkeypatch):
    monkeypatch.chdir(roba.bin)
    assert find_claude({"PATH": ".::../bin"}).parent.name == "_bundled"


def test_a_folder_or_a_plain_file_named_claude_is_passed_over(roba):
    roba.write("one/claude/file")
    roba.write("two/claude")
    path = f"{roba.project}/one:{roba.project}/two:{roba.bin}"
    assert find_claude({"PATH": path}) == roba.bin / "claude"


def test_with_no_claude_anywhere_the_error_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match="`claude` extra") as failure:
        find_claude({"PATH": str(tmp_path)})
    assert failure.value.see_also == (binary.HOME_PAGE,)


def test_an_extra_without_a_binary_leads_to_npm(tmp_path, monkeypatch):
    (tmp_path / "claude_agent_sdk").mkdir()
    (tmp_path / "claude_agent_sdk/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigError, match="npm install"):
        find_claude({"PATH": str(tmp_path)})


def test_a_variable_that_names_no_program_is_a_config_error(roba):
    roba("hi", env={"ROBA_CLAUDE_BIN": "/no/claude"}).fails(78, "ROBA_CLAUDE_BIN", "/no/claude")


def test_a_claude_that_cannot_start_is_named(roba):
    roba("hi", env={"ROBA_CLAUDE_BIN": roba.program("bad", "#!/no/shell")}).fails(1, "bin/bad")


def test_an_old_claude_that_stops_at_a_flag_is_reported_as_old(roba):
    roba.program("claude", '[ "$1" = --version ] && echo "2.0.9 (Claude Code)" || exit 1')
    roba("hi").fails(77, "2.0.9", "claude update")


def test_versions_compare_as_numbers():
    require_version("2.1.1000")
    require_version(binary.MINIMUM_VERSION)
    with pytest.raises(PolicyError):
        require_version("2.1.99")
