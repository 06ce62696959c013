"""For a longer search, pass `--hypothesis-profile fuzz`."""

import shlex
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.policy.asking import allows, ask, policy
from tests.policy.shell.real_shell import effects

SHELLS = [shell for shell in ("bash", "zsh") if shutil.which(shell)]
ONLY_OK = policy(["Bash(ok:*)"])
ALL_BUT_BAD = policy(["Bash"], ["Bash(bad:*)"])

# fmt: off
JOINS = [
    "{}; ok", "ok && {}", "! ok || {}", "ok | {}", "{}\nok", "ok & {}", "( {} )", "{{ {}; }}",
    "ok $( {} )", 'ok "a$( {} )"', "ok <( {} ) | ok", "ok <<< $( {} )", "V=$( {} ) ok",
    "ok ${{x:-$( {} )}}", "if ok; then {}; fi", "for x in a; do {}; done", "case a in a) {};; esac",
    "ok # a\n{}", "ok >&2 $( {} )", "[[ -n $( {} ) ]]", "ok $(( $( {} ) 1 ))",
]
WRAPPERS = ["eval {}", "builtin eval {}", "( trap {} EXIT; ok )", "ok && eval -- {}"]
PIECES = [
    "ok", "bad", " ", "\n", "\t", "\r", "\x0b", ";", "&", "|", "(", ")", "$(", "`", "{", "}", '"',
    "'", "\\", "\\\n", "$", "${", "$'", "<", ">", ">&", "<<", "<<<", "#", "!", "=", "V=1 ", "*",
    "[", "]", "E", "\nE\n", "é", "\u00a0",
]
HARMLESS = [
    "ok '; bad'", 'ok "; bad"', "ok \\; bad", "ok # bad", "ok '$(bad)'", 'ok "\\$(bad)"',
    "ok <<E\nbad\nE", "ok <<'E'\n$(bad)\nE\nok", "ok $(ok bad)", "ok `ok bad`", "ok \\\n bad",
    "{ ok bad; }", "ok 2>&1 bad", "ok <<< bad", "ok $'; bad'", "for x in bad; do ok $x; done",
]
RULES = [
    "Bash", "Bash(git:*)", "Bash(git push *)", "Bash(* x)", "Read", "Read(.env)", "Grep(src/**)",
    "Edit", "Edit(src/**)", "Write", "Write(*.md)", "WebFetch", "WebFetch(domain:a.test)", "Agent",
    "Agent(Explore)", "EnterWorktree", "Monitor", "PowerShell", "mcp__db", "mcp__db__drop",
]
CALLS = [
    *[(shell, line) for shell in ("Bash", "Monitor", "PowerShell")
      for line in ("git log", "git push x", "git log > src/a.md", "ls < .env", "ls '")],
    *[(tool, path) for tool in ("Read", "Grep", "Glob", "Edit", "Write")
      for path in (".env", "src/a.md", "../a", "roba.toml")],
    ("WebFetch", "https://a.test"), ("WebFetch", "https://b.test"), ("WebFetch", "?"),
    ("Agent", "Explore"), ("Agent", "Plan"), ("mcp__db__drop", None), ("mcp__db__get", None),
]
# fmt: on

rules = st.lists(st.sampled_from(RULES), max_size=5)
postures = st.sampled_from([{}, {"writable": True}, {"full_auto": True}])


def around(inner):
    joined = st.builds(str.format, st.sampled_from(JOINS), inner)
    return joined | st.builds(str.format, st.sampled_from(WRAPPERS), inner.map(shlex.quote))


spellings = st.sampled_from(["bad", "bad a", "'bad'", 'b""ad', "\\bad", "V=1 bad", ">&2 bad"])
forbidden = st.one_of(
    around(spellings), around(around(spellings)), around(around(around(spellings)))
)


@st.composite
def mutated(draw):
    line = draw(st.sampled_from(HARMLESS))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(line)))
        end = start + draw(st.integers(0, 1))
        line = line[:start] + draw(st.sampled_from(PIECES)) + line[end:]
    return line


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("shell") / "scratch"


@given(rules, rules, st.sampled_from(RULES), postures)
def test_adding_a_denial_never_permits_a_call(allow, deny, added, posture):
    before, after = policy(allow, deny, **posture), policy(allow, [*deny, added], **posture)
    assert not [call for call in CALLS if allows(after, *call) and not allows(before, *call)]


@pytest.mark.parametrize("form", [*JOINS, *WRAPPERS])
def test_each_way_of_joining_does_run_the_forbidden_command(form, scratch):
    """Without this, the next test could pass on lines that do nothing."""
    assert "forbidden" in effects("bash", form.format("bad"), scratch)


@given(forbidden)
def test_no_joining_nesting_or_wrapping_lets_a_forbidden_command_pass(line):
    assert not allows(ONLY_OK, "Bash", line)
    assert not allows(ALL_BUT_BAD, "Bash", line)


@pytest.mark.parametrize("line", HARMLESS)
def test_a_forbidden_name_may_stand_as_an_argument(line, scratch):
    assert allows(ONLY_OK, "Bash", line)
    assert not effects("bash", line, scratch)


@given(line=mutated())
def test_a_line_that_passes_does_nothing_else_in_a_real_shell(line, scratch):
    decision = ask(ONLY_OK, "Bash", line)
    assert "could not be checked" not in decision.reason
    for shell in SHELLS if decision.allowed else ():
        assert not effects(shell, line, scratch), shell
