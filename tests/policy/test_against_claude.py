"""Generated rules and calls, put to the gate and to the real claude alone."""

import json
import random
from itertools import product

import pytest

from roba.policy.decision import ToolCall
from roba.policy.gate import decide
from tests.policy.asking import policy
from tests.support.model import Reply, say, tool_use

# Each generated rule is on a program or a folder of its own, so that one run can try many.
# fmt: off
PATTERNS = [
    "{}", "{}:*", "{} *", "{} a", "{} a:*", "{} a *", "{} a*", "{} * b", "{} *b", "{} a?",
    r"{} '\*' *", r'{} "f\(1\)"', "{} a:b", "{} * b *",
]
ARGUMENTS = ["", " a", " b", " ab", " a b", " a c b", " '*' b", ' "f(1)"', " a:b"]
PATHS = [
    ["{}"], ["{}/**"], ["./{}/a.txt"], ["{}/*.txt"], ["{}/**/*.txt"], ["{}/?.md"], ["{}/[ab].*"],
    ["{}/sub"], ["{}/sub/"], ["{}/*.txt", "!{}/a.txt"], ["!{}/a.txt", "{}/*.txt"],
    ["{}/**", "!{}/a.txt"], ["{}/sub", "!{}/sub/a.txt"], ["{}/**/*.txt", "!{}/sub/*.txt"],
    ["{}/*.txt", "!{}/a.*", "{}/a.txt"],
]
FILES = ["a.txt", "b.txt", "c.md", "sub/a.txt"]
# fmt: on


def claudes_verdicts(roba, calls, allow, deny):
    """Whether each call ran."""
    roba.write("~/.claude/settings.json", {"permissions": {"allow": allow, "deny": deny}})
    uses = [tool_use(*call) for call in calls]
    roba.model.script(Reply(uses, stop_reason="tool_use"), say("done"))
    flags = ["--permission-mode=dontAsk", "--tools=Bash,Read,Grep,Glob", "--output-format=json"]
    assert json.loads(roba.run(["claude", "-p", *flags], stdin="go").ok.out)["result"] == "done"
    blocks = (m["content"] for m in roba.model.last.body["messages"] if m["role"] == "user")
    results = [b for each in blocks if isinstance(each, list) for b in each if "tool_use_id" in b]
    failed = {block["tool_use_id"]: bool(block.get("is_error")) for block in results}
    return [not failed[use["id"]] for use in uses]


def disagreements(roba, calls, allow=(), deny=()):
    rules = policy(allow, deny, roba.project, exact_commands=True)
    ours = [decide(rules, ToolCall(*call, roba.project)).allowed for call in calls]
    assert set(ours) == {True, False}
    theirs = claudes_verdicts(roba, calls, list(allow), list(deny))
    return [
        (call, own) for call, own, other in zip(calls, ours, theirs, strict=True) if own != other
    ]


@pytest.mark.parametrize("kind", ["allow", "deny"])
def test_command_patterns(roba, kind):
    names = [f"p{index}x" for index in range(len(PATTERNS))]
    for name in names:
        roba.program(name, "true")
    rules = [f"Bash({form.format(name)})" for form, name in zip(PATTERNS, names, strict=True)]
    lines = ["".join(pair) for pair in product(names, ARGUMENTS)]
    calls = [("Bash", {"command": line}) for line in random.Random(kind).sample(lines, 80)]
    if kind == "allow":
        assert not disagreements(roba, calls, rules)
        return
    # A denial is wider than claude's in two ways, on purpose.
    wider = {"p4x a:b", *(f"p13x{each}" for each in ARGUMENTS if each.endswith(" b"))}
    for (_, given), is_allowed in disagreements(roba, calls, ["Bash"], rules):
        assert (given["command"] in wider, is_allowed) == (True, False)


def test_path_denials_and_their_exceptions(roba):
    rules = [f"Read({form.format(f'd{n}')})" for n, forms in enumerate(PATHS) for form in forms]
    files = [roba.write(f"d{n}/{name}", "text") for n in range(len(PATHS)) for name in FILES]
    calls = [("Read", {"file_path": str(file)}) for file in files]
    assert not disagreements(roba, calls, deny=rules)


def test_parameters_and_tool_globs(roba):
    file = str(roba.write("a", "text"))
    rules = ["Gl*", "Bash(timeout:5*)", "Bash(run_in_background:true)", "Grep(output_mode:content)"]
    calls = [
        ("Glob", {"pattern": "*"}),
        ("Read", {"file_path": file}),
        *(("Grep", {"pattern": "t", "output_mode": mode}) for mode in ("content", "count")),
        *(("Bash", {"command": "true", "timeout": limit}) for limit in (5000, 6000)),
        *(("Bash", {"command": "true", "run_in_background": on}) for on in (True, False)),
        ("Bash", {"command": "$SHELL -c true"}),
    ]
    assert not disagreements(roba, calls, ["Bash"], rules)
