import sys

import pytest

from tests.enforcement import mcp_server
from tests.support.model import call, say


def server(folder, seconds):
    script = f'sleep {seconds}; exec "$0" "$@"'
    return {
        "command": "sh",
        "args": ["-c", script, sys.executable, mcp_server.__file__, str(folder)],
    }


def test_the_prompt_waits_for_an_allowed_server_and_for_no_other(roba, model):
    servers = {"db": server(roba.folder, 3), "other": server(roba.home, 25)}
    roba.write("~/.claude.json", {"mcpServers": servers})
    model.script(call("mcp__db__look"), say("done"))
    assert roba("--allow-tool", "mcp__db", "hi").ok.err == ""
    assert "mcp__db__look" in model.first.tools
    assert ((roba.folder / "look").exists(), (roba.home / "started").exists()) == (True, False)


@pytest.mark.parametrize("servers", [{}, {"db": {"command": "false"}}], ids=["none", "dead"])
def test_a_server_that_is_not_there_is_known_before_any_request(roba, model, servers):
    roba.write("~/.claude.json", {"mcpServers": servers})
    roba("--allow-tool", "mcp__db", "--fail-on-warning", "hi").fails(1, "db")
    assert model.requests == []
