"""The tables and the real programs agree on which words each flag takes."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from roba.policy.shell import table
from roba.policy.shell.harmless import KNOWN
from roba.policy.shell.program import Program, flags_of, words_taken
from tests.policy.shell.project import Project
from tests.support.sandbox import CLAUDE

TABLES = KNOWN | table.WRAPPERS | {"xargs": table.XARGS}
WITH_FLAGS = {name: program for name, program in TABLES.items() if program.flags}
# The words after these are the shell's own grammar, and test_harmless.py runs them in real shells.
SHELL_SYNTAX = {"test", "[", "[[", "set", "time", "type"}
ALIASES = {"egrep", "fgrep", "git reflog show"}
PROGRAMS = [name for name in WITH_FLAGS if name not in SHELL_SYNTAX | ALIASES]
MACOS = tomllib.loads(Path(__file__).with_name("macos_flags.toml").read_text())

# What must come first, for the program to go on and read its flags.
STARTS = {
    "rg": "rg -e x",
    "git switch -c": "git switch -c x",
    "git checkout -b": "git checkout -b x",
}

UNPROBED = {"-#", "!", "(", ")"}
NO_FLAG = "--zzz"
LACKS_VALUE = re.compile(
    r"(requires|needs) (an argument|a value)|missing (argument|value|option)|value is required"
    r"|takes (one|two) param|needs (a|one|two) |must be followed",
    re.IGNORECASE,
)
IS_UNKNOWN = re.compile(
    r"(unknown|unrecognized|invalid|illegal|unexpected|bad) (shorthand )?"
    r"(option|flag|switch|argument|predicate)(?! '--zzz' for| \S+=)|wasn't expected|not an option"
    r"|cannot be used together|cannot combine|expected an expression",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("flags"))
    made.run("git stash")  # with no stash, `git stash list` reads no flag
    return made


def run(project, executable, words):
    done = subprocess.run(
        words,
        executable=executable,
        cwd=project.root / "src",
        env=project.env | {"LC_ALL": "C", "GH_NO_UPDATE_NOTIFIER": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )
    return (done.stdout + done.stderr).decode(errors="replace")


def takes_next_word(ask, flag, complaint):
    """Return whether the program takes the word after `flag`, or None if it has no such flag."""
    alone = ask(flag)
    if LACKS_VALUE.search(alone[:300]):
        return True
    if IS_UNKNOWN.search(alone[:300]):
        return None
    if "Needed a single revision" in alone:  # `git rev-parse` then complains of nothing else
        return "Needed" in ask(flag, "HEAD")
    followed = ask(flag, NO_FLAG, *(["app.py"] if flag == "--follow" else []))
    is_refused = "zzz" in followed and IS_UNKNOWN.search(followed)
    return not (is_refused or complaint in followed or followed.startswith("usage: "))


def disagreements(project, name, program, executable, start=None):
    def ask(*words):
        return run(project, executable, [*(start or STARTS.get(name, name).split()), *words])

    complaint = ask(NO_FLAG).strip().partition("\n")[0]
    found = {}
    for flag, kind in flags_of(program).items():
        if kind not in "^~" and flag not in UNPROBED:
            takes = takes_next_word(ask, flag, complaint)
            if takes is not None and takes != bool(words_taken(kind)):
                found[flag] = ask(flag, NO_FLAG)[:60]
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_each_flag_takes_the_same_words_in_the_installed_program(project, name):
    command = name.split()[0]
    if not (executable := shutil.which({"fd": "fdfind"}.get(command, command))):
        pytest.skip(f"needs {command}")
    assert disagreements(project, name, TABLES[name], executable) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "built_in"), [("grep", "ugrep"), ("find", "bfs -true"), ("rg", "rg")]
)
def test_each_flag_takes_the_same_words_in_the_program_that_claude_substitutes(
    project, name, built_in
):
    assert disagreements(project, name, TABLES[name], CLAUDE, built_in.split()) == {}


def macos_values(name):
    """Map each flag that macOS's program has to `none`, `attached` or `next`."""
    facts = MACOS[name]
    return {
        flag: takes
        for takes in ("none", "attached", "next")
        for token in facts.get(takes, "").split()
        for flag in flags_of(Program(token, whole_flags=name == "find"))
    }


@pytest.mark.parametrize("name", [name for name in MACOS if name != "elsewhere"])
def test_each_flag_takes_the_same_words_on_macos_and_none_writes(name):
    real, unsafe = macos_values(name), MACOS[name].get("unsafe", "").split()
    for flag, kind in flags_of(TABLES[name]).items():
        # getopt_long also takes the start of a long flag for the whole.
        longer = [each for each in real if flag.startswith("--") and each.startswith(flag)]
        for meant in [flag] if flag in real else longer:
            assert meant not in unsafe
            assert kind in "^~" or (real[meant] == "next") == bool(words_taken(kind)), flag


def test_every_program_with_flags_has_its_facts_for_macos():
    commands = {name.split()[0] for name in WITH_FLAGS} - SHELL_SYNTAX - ALIASES
    assert commands - set(MACOS) == set(MACOS["elsewhere"]["programs"].split())


@pytest.mark.parametrize(
    ("line", "passes"),
    [
        ("grep --context 0 .env", False),
        ("grep --context 0 ../README.md", False),
        ("grep --context=2 one notes.txt", True),
        ("grep -C 2 one notes.txt", True),
        ("stat -f -c ../README.md", False),
        ("stat -fc ../README.md", False),
        ("stat -f %z notes.txt", True),
        ("stat -c %s notes.txt", True),
        ("ls -w 1", False),
        ("df -hT", True),
        ("git diff --diff-filter M --stat", True),
    ],
)
def test_where_programs_differ_only_what_is_safe_in_all_passes(project, line, passes):
    assert project.ask(line).allowed == passes


def test_a_late_flags_value_is_checked_as_the_file_that_bsd_takes_it_for(own_project):
    assert own_project.ask("head notes.txt -n 5").allowed
    (own_project.root / "5").symlink_to(".env")
    assert not own_project.ask("head notes.txt -n 5").allowed


@pytest.mark.parametrize("verb", ["show", "log -p"])
def test_a_flag_that_swallows_stat_cannot_print_a_denied_file(own_project, verb):
    own_project.run("git add -f .env && git commit -qm secret")
    line = f"git {verb} --exclude --stat"
    assert "reads" in own_project.effects(line)
    assert not own_project.ask(line).allowed


def test_a_wrong_table_is_noticed(project):
    wrong = Program("--exclude? --stat= --grep= --oneline")
    assert set(disagreements(project, "git show", wrong, "git")) == {"--exclude", "--stat"}
