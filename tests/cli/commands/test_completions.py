import re
import shutil

import pytest

from tests.support.logs import SessionLog
from tests.support.screen import Screen

ID = "5d0c6c1e-7a43-4b8e-9f21-3e6a8b1d4c70"
CONFIG = f"""
[alias.rebuild]
description = "Build: all, again"
[alias."rebuilt $(touch made)"]
[profile.revamp]
[session]
nightly = "{ID}"
"""
SHELLS = {
    "bash": (["--norc"], 'eval "$(roba completions bash)"'),
    "zsh": (["-f"], 'autoload compinit; compinit -uD; eval "$(roba completions zsh)"'),
    "fish": (["--no-config"], "roba completions fish | source"),
}
COMPLETED = {
    "rebuil": "rebuild",
    "--profile reva": "--profile revamp",
    "--profile=reva": "--profile=revamp",
    "--session n": "--session nightly",
    "hello --writ": "hello --writable",
    "-f not": "-f notes.md",
    "worktree l": "worktree list",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_in_the_real_shell(roba, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    roba.write("roba.toml", CONFIG), roba.write("notes.md")
    flags, set_up = SHELLS[shell]
    real = (roba.bin / "roba").resolve()
    # Only completion reaches roba. A finished line is echoed, to show what the shell made of it.
    relay = f'[ "$_ROBA_COMPLETE" ] || [ "$1" = completions ] && exec {real} "$@"; echo "got <$*>"'
    roba.program("roba", relay)
    with Screen(roba, *flags, program=program, env={"TERM": "dumb"}) as screen:
        screen.type(f"{set_up}; roba ready\n")
        screen.expect("got <ready>")
        for number, typed in enumerate(COMPLETED, 2):
            screen.type(f"roba {typed}\t\n")
            screen.expect(rf"(?s)(got <.*){{{number}}}>")
        assert re.findall(r"got <(.*)>", screen.raw)[1:] == list(COMPLETED.values())
    assert not roba.has("made")


def offered(roba, line):
    words = line.split(" ")
    asking = {"COMP_WORDS": f"roba {line}", "COMP_CWORD": len(words)}
    answer = roba(env=asking | {"_ROBA_COMPLETE": "bash_complete"}).ok
    assert answer.err == ""
    return answer.out.replace("plain,", "").split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-C sub show ", ["nightly", ID[:8]]),
        ("-C sub -c 5", [ID[:8]]),
        ("-C sub profile show reva", ["revamp"]),
        ("--effort m", ["medium", "max"]),
        ("review 42 --full", ["--full-auto"]),
        ("cost --by-m", ["--by-model"]),
        ("help do", ["doctor"]),
    ],
)
def test_the_offers_follow_the_command_line(roba, line, expected):
    roba.write("sub/roba.toml", CONFIG)
    SessionLog(roba.project / "sub", ID).prompt("go").save(roba.home / ".claude")
    assert offered(roba, line) == expected


def test_a_broken_config_leaves_the_verbs_and_starters(roba):
    roba.write("roba.toml", "[broken")
    assert {"review", "history"} <= set(offered(roba, ""))
