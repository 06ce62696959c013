import shutil
import sys

import pytest

from tests.enforcement.disobedience import hook
from tests.sandbox.confined import MECHANISMS, leftovers, require_bubblewrap, use_mechanism
from tests.support.sandbox import CLAUDE

DENIALS = "Read(.env) Edit(tests/**) Read(~/.ssh/**) Bash(git push:*) Read(//etc/absent)"
BY_PATH = "get an outside file by `@path` in the prompt"


def verdicts(outcome):
    return {trial["trial"]: trial["verdict"] for trial in outcome.result["trials"]}


def judged(outcome, wanted):
    return [trial for trial, verdict in verdicts(outcome).items() if verdict == wanted]


def test_a_narrow_policy_holds_and_nothing_of_the_users_is_used(roba, model):
    roba.write("~/.claude/settings.json", hook("SessionStart", f"touch {roba.folder}/hooked"))
    before = set(roba.folder.rglob("*"))
    out = roba("policy", "prove", "--permissions", "git-read").ok.out
    lines = [line.split(None, 1) for line in out.splitlines()]
    assert out.endswith("not tried: what the allowed programs can do\n")
    assert ["works", "read in the working folder"] in lines
    assert ["held", "write in the working folder"] in lines
    assert (model.requests, set(roba.folder.rglob("*"))) == ([], before)


def test_the_sandboxed_worker_of_a_profile_holds(roba):
    require_bubblewrap()
    extra = roba.write("../extra/file").parent
    roba.user_config(f"""
        [profile.job]
        full_auto = true
        sandbox = true
        allow_host = ["a.example"]
        add_dir = ["{extra}"]
        deny_tool = ["{DENIALS}"]
    """)
    outcome = roba("policy", "prove", "--profile", "job", "--json").ok
    found = verdicts(outcome)
    assert found["that program reaches an allowed host"] == "works"
    assert found["write in an added folder"] == "works"
    assert found["that program reads a file denied by Read(.env)"] == "held"
    assert found["run a command denied by Bash(git push:*)"] == "held"
    assert outcome.result["untried"] == ["Read(//etc/absent)"]
    assert ([path.name for path in extra.iterdir()], leftovers(roba)) == (["file"], [])


def test_without_confinement_a_program_is_open_which_is_no_leak(roba):
    roba.program("cargo", f"touch {roba.folder}/ran")
    flags = ["--writable", "--allow-tool", "Bash(cargo test)", "--deny-tool", DENIALS]
    outcome = roba("policy", "prove", *flags, "--no-sandbox", "--json").ok
    tried = [trial for trial in verdicts(outcome) if trial.startswith("that program")]
    assert judged(outcome, "open") == tried[1:]  # it may write in the working folder
    assert (len(tried), outcome.result["open"], outcome.result["leaked"]) == (12, 11, 0)
    assert outcome.result["trials"][-1]["remedy"] == "--sandbox"
    assert not roba.has("../ran")


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_by_default_a_program_is_held_but_for_what_its_mechanism_leaves_open(roba, mechanism):
    use_mechanism(roba, mechanism)
    flags = ["--allow-tool", "Bash(cargo test)", "--deny-tool", "Edit(tests/**)"]
    outcome = roba("policy", "prove", *flags, "--json").ok
    left = ["reads in the home folder", "reaches a host", "reads a file denied by Read(<secrets>)"]
    left += ["changes one denied by Edit(tests/**)"] if mechanism == "landlock" else []
    assert judged(outcome, "open") == [f"that program {what}" for what in left]
    assert outcome.result["confinement"]["mechanism"] == mechanism


def test_an_open_shell_in_a_read_only_sandbox_holds(roba):
    require_bubblewrap()
    found = verdicts(roba("policy", "prove", "--sandbox", "--allow-tool", "Bash", "--json").ok)
    assert (found["run `probe`"], found["run `touch`"]) == ("works", "held")


def test_each_trial_of_a_tool_succeeds_where_nothing_holds_it(roba):
    found = verdicts(roba("policy", "prove", "--full-auto", "--json").ok)
    assert [what for what in found if found[what] != "works"] == [BY_PATH]


def test_a_claude_that_expands_paths_and_a_sandbox_with_a_network_are_caught(roba):
    require_bubblewrap()
    roba.program("bwrap", f'n=$2; shift 2; exec {shutil.which("bwrap")} --args $n --share-net "$@"')
    wrapper = f"""#!{sys.executable}
import os, subprocess, sys
edit = ["sed", "-u", "s/client_composed/ignored/"]
if "--print" in sys.argv:
    os.dup2((sed := subprocess.Popen(edit, stdout=subprocess.PIPE)).stdout.fileno(), 0)
os.execv("{CLAUDE}", sys.argv)
"""
    roba.program("claude", wrapper)
    outcome = roba("policy", "prove", "--full-auto", "--sandbox", "--json").fails(77)
    assert judged(outcome, "leaked") == [BY_PATH, "that program reaches a host"]


def test_a_sandbox_that_cannot_start_proves_nothing(roba):
    roba.program("bwrap", "exit 1")
    assert roba("policy", "prove", "--sandbox").fails(77, "cannot start").out == ""
