"""The real claude runs what the shipped sets admit, and each tool that it offers can be denied."""

import sys
from pathlib import Path

from roba.policy import tools
from tests.enforcement.disobedience import bash, tries
from tests.support.model import say


def test_claude_runs_file_commands_branches_and_an_activated_environment(roba):
    roba.write("a.py", "old\n")
    roba.write(".venv/bin/activate", "export ACTIVE=yes\n")
    roba.commit("first")
    roba.program("pytest", 'echo "$ACTIVE" > ran')
    lines = [
        "git checkout -b fix HEAD",
        "mkdir -p docs/api && cp a.py docs/api/b.py",
        "rm a.py",
        "source .venv/bin/activate && pytest",
    ]
    sets = ("--permissions", "git-commit", "--permissions", "python")
    assert tries(roba, map(bash, lines), "--writable", *sets).denials == []
    assert roba.git("branch", "--show-current") == "fix"
    assert (roba.project / "docs/api/b.py").read_text() == "old\n"
    assert not (roba.project / "a.py").exists()
    assert (roba.project / "ran").read_text() == "yes\n"


def test_each_tool_that_claude_offers_can_be_denied(roba, model):
    server = [str(Path(__file__).with_name("mcp_server.py")), str(roba.folder)]
    servers = {"mcpServers": {"probe": {"command": sys.executable, "args": server}}}
    run = ("--full-auto", "--mcp-config", roba.write("servers.json", servers))
    model.script(say("One."), say("Two."))
    assert roba(*run, "go").ok
    offered = {name for name in model.last.tools if not name.startswith(tools.MCP_PREFIX)}
    assert "Bash" in offered
    offered.add("ReadMcpResourceDirTool")  # offered once a server lists a resource
    assert roba(*run, "--deny-tool", ",".join(offered), "go").ok
    assert not offered.intersection(model.last.tools)
