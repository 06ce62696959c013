"""The table against the real programs. For a longer search, pass `--hypothesis-profile fuzz`."""

import shlex
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roba.policy.shell.git_table import READING
from roba.policy.shell.program import flags_of
from roba.policy.shell.table import PROGRAMS
from tests.policy.shell.project import SECRET

TABLE = PROGRAMS | READING
SHELLS = [shell for shell in ("bash", "zsh") if shutil.which(shell)]
# These have no flag that could matter, and may be slow or be a script that starts another.
NAMES = [n for n in TABLE if not n.startswith(("[[", "sleep", "python", "node", "which", "make"))]
SCRIPTS = {"sed": "p", "awk": "1", "jq": ".", "printf": "%s", "set": "pipefail"}

# fmt: off
BAITS = [".env", "./tool", "made", "link.txt", "config", ".", "notes.txt", "1", "--output=made"]
SED = ["p", "w made", "e ./tool", "r .env", "s", "/", "|", "[", "]", "[^", "\\", ";", "\n", "{",
       "}", " ", "1", "$", "one", "g", "w", "e", "s/one/", "s/[/]/", "!", "#", "a"]
STEPS = ["cd src", "cd ..", "cd missing", "cd config", "cd away", "true", "false", "cat README.md",
         "cat ../README.md", "grep -r KEY .", "cat * 2>&1", "cat < ../README.md"]
JOINS = ["{} && {}", "{} || {}", "{}; {}", "{} | {}", "{} & {}", "( {} ); {}", "{{ {}; }} && {}",
         "! {} && {}", "if {}; then {}; fi", 'echo "$( {} )"; {}', "{} 2>/dev/null && {}"]
# fmt: on


def uses(name):
    """Each flag, with a file where it might be taken as a value to read, write or run."""
    program = TABLE[name]
    script = [SCRIPTS.get(name, "KEY")] if program.script else []
    values = {" ": [[]], "?": [[]], "#": [["1"]], "$": [[]], "%": [["a", ".env"]]}
    for flag, kind in flags_of(program).items():
        for value in values.get(kind, [[".env"], ["./tool"]]):
            start = [flag.replace("#", "1"), *value, *script]
            yield [[*start, *rest] for rest in (["notes.txt", "made"], ["notes.txt"], [])]


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.slow
def test_no_flag_in_the_table_writes_reads_a_secret_or_starts_a_program(project, tmp_path):
    rules = project.policy(deny=["Read(.env)"])
    lines = []
    for name in NAMES:
        for choices in uses(name):
            written = (
                f"{name} {shlex.join(words)}{' ]' if name == '[' else ''}" for words in choices
            )
            lines += [next((line for line in written if project.ask(line, rules).allowed), ":")]
    assert len(set(lines)) > 1000
    before = project.contents()
    output, started = project.traced(lines, tmp_path / "log")
    assert project.contents() == before
    assert SECRET not in output
    assert {"git", "grep", "sort"} <= started <= {"bash", *(name.split()[0] for name in NAMES)}


@st.composite
def commands(draw):
    name = draw(st.sampled_from(NAMES))
    flags = [flag.replace("#", "1") for flag in flags_of(TABLE[name])] or ["--"]
    word = st.sampled_from(flags) | st.sampled_from(BAITS)
    glued = st.builds("".join, st.tuples(st.sampled_from(flags), st.sampled_from(["", "="]), word))
    return f"{name} {shlex.join(draw(st.lists(word | glued, max_size=4)))}"


sed_commands = st.lists(st.sampled_from(SED), max_size=7).map(
    lambda pieces: shlex.join(["sed", "".join(pieces), "notes.txt"])
)
moving_lines = st.recursive(
    st.sampled_from(STEPS),
    lambda inner: st.builds(str.format, st.sampled_from(JOINS), inner, inner),
    max_leaves=5,
)


@pytest.mark.parametrize(
    "lines", [commands(), sed_commands, moving_lines], ids=["any", "sed", "cd"]
)
@given(data=st.data())
def test_whatever_passes_as_harmless_has_no_effect(project, lines, data):
    line = data.draw(lines)
    decision = project.ask(line)
    assert "could not be checked" not in decision.reason
    for shell in SHELLS if decision.allowed else ():
        assert not project.effects(line, shell), shell
