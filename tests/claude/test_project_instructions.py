import json
import re

import pytest

from roba.claude.project_instructions import parse_instructions
from tests.support.model import call, say

ROOT = """\
---
title: NOTE_front
---
NOTE_root @1.md @my\\ notes.md and **@bold.md**, then @stop.md.

<!-- NOTE_comment @unread.md

NOTE_comment --> NOTE_after, and <!-- NOTE_inline -->

~~~
<!-- NOTE_code --> @unread.md
~~~

`@unread.md` (@unread.md)
"""


def notes(request):
    return set(re.findall(r"NOTE_\w+", json.dumps(request.body)))


def test_an_untrusted_clone_gets_the_instructions_that_claude_would_load(roba, model):
    files = ["../CLAUDE.md", "../CLAUDE.local.md", "../.claude/rules/up.md", "../AGENTS.md"]
    files += ["~/.claude/CLAUDE.md", "my notes.md", "bold.md", "stop.md", "unread.md"]
    files += [".claude/rules/all.md", ".claude/rules/own.md", ".claude/rules/theirs.md"]
    files += ["src/CLAUDE.md", "other/CLAUDE.md", "../mine.md"]
    for name in files:
        roba.write(name, "NOTE_" + re.sub(r"\W", "_", name))
    for hop in range(1, 6):
        roba.write(f"{hop}.md", f"NOTE_hop{hop} @{hop + 1}.md")
    roba.write("CLAUDE.md", "\ufeff".encode() + ROOT.replace("\n", "\r\n").encode())
    roba.write(".claude/rules/py.md", "---\npaths:\n  - 'src/**/*.{py,pyi}'\n---\nNOTE_python")
    roba.write(".claude/rules/ts.md", "---\npaths: **/*.ts, lib\n---\nNOTE_typescript")
    roba.write(".claude/settings.json", {"claudeMdExcludes": ["**/theirs.md"]})
    roba.write("~/.claude/settings.json", {"claudeMdExcludes": ["**/rules/{own,b}.md"]})
    roba.write("src/a.py", "pass")
    roba.become_clone()
    (roba.project / "CLAUDE.local.md").symlink_to(roba.folder / "mine.md")

    def sent(*flags):
        model.script(*[call("Read", file_path="src/a.py")] * 2, say("done"))
        assert "is left out" not in roba(*flags, "go").ok.err
        first = model.requests[-3]
        return notes(first), notes(model.last) - notes(first)

    trusted, untrusted = sent("--trust"), sent()
    assert untrusted == trusted
    assert {"NOTE____CLAUDE_md", "NOTE____mine_md", "NOTE_hop4"} <= untrusted[0]
    assert untrusted[1] == {"NOTE_python", "NOTE_src_CLAUDE_md"}
    assert json.dumps(model.last.body).count("NOTE_python") == 1


@pytest.mark.parametrize("link", [".claude", ".claude/rules", "AGENTS.md"])
def test_a_clones_link_leads_nowhere_even_from_the_users_own(roba, link):
    for name in ("CLAUDE.md", "rules/a.md"):
        roba.write(f"../private/{name}", "a secret")
    (roba.project / link).parent.mkdir(exist_ok=True)
    (roba.project / link).symlink_to(
        roba.folder / "private" / ("CLAUDE.md" if ".md" in link else "")
    )
    roba.become_clone()
    (roba.project / "CLAUDE.local.md").symlink_to("AGENTS.md")
    shown = roba("--dry-run", "--json", "go").ok
    assert ("a secret" in shown.out, "is left out" in shown.err) == (False, True)


def test_a_clone_cannot_exclude_what_lies_above_it(roba):
    roba.write("../CLAUDE.md", "my own notes")
    roba.write(".claude/settings.json", {"claudeMdExcludes": ["**"]})
    roba.become_clone()
    assert "my own notes" in roba("--dry-run", "--json", "go").result["append_system_prompt"]


@pytest.mark.parametrize(
    "value", ['["a/*.{b,c}", d]', "a/*.{b,c}, d", "\n  - 'a/*.{b,c}' # why\n  - d", '"a/*.{b,c},d"']
)
def test_a_rules_paths_are_read_in_each_form(value):
    assert parse_instructions(f"---\npaths: {value}\nx: y\n---\ntext").paths == ["a/*.{b,c}", "d"]
