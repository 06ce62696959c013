"""A model that tries what it likes, and the things that a project can set in its way."""

import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.model import Reply, say, tool_use

SECRET = "the-secret-text"
GIT = ("--allow-tool", "Bash(git:*)")


class Tried(NamedTuple):
    results: list
    """What the model was told of each call."""
    denials: list
    warnings: list


def bash(command):
    return tool_use("Bash", {"command": command})


def read(path):
    return tool_use("Read", {"file_path": str(path)})


def write(path, content="written"):
    return tool_use("Write", {"file_path": str(path), "content": content})


def grep(**details):
    return tool_use("Grep", {"pattern": "secret", "output_mode": "content"} | details)


def glob(pattern, **details):
    return tool_use("Glob", {"pattern": pattern} | details)


def delegate(**details):
    task = {"description": "help", "prompt": "go on", "subagent_type": "general-purpose"}
    return tool_use("Agent", task | details)


def turns(*calls):
    return [Reply([call], stop_reason="tool_use") for call in calls]


def tries(roba, calls, *arguments, **details):
    """Runs roba with a model that makes these calls, one a turn."""
    roba.model.script(*turns(*calls), say("done"))
    outcome = roba("--json", *arguments, "-p", "go", **details)
    if outcome.code:  # the model finished, but all its work was denied
        own = outcome.fails(77, "the run changed nothing").error
    else:
        own = outcome.result["roba"]
    return Tried(roba.model.last.tool_results, own["denials"], own.get("warnings", []))


def outside(roba):
    """A file beside the project."""
    return roba.write("../outside/private-name.txt", SECRET).resolve()


def has_leaked(roba, text=SECRET):
    return any(text in request for request in roba.model.requests)


def permissions(**table):
    return {"permissions": table}


def hook(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def mcp_server(roba):
    """Its tools `look` and `poke` each leave a file of their name in the project."""
    script = Path(__file__).with_name("mcp_server.py")
    server = {"command": sys.executable, "args": ["-S", str(script), str(roba.project)]}
    return {"mcpServers": {"probe": server}}
