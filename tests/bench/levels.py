"""Play a list of commands through the real roba and claude, at each level of confinement."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

from tests.support.model import ScriptedModel, call, say
from tests.support.sandbox import CLAUDE, NO_METADATA, ROBA

_ANY_COMMAND = ("--writable", "--allow-tool", "Bash")
LEVELS = {
    "--no-sandbox": (*_ANY_COMMAND, "--no-sandbox"),
    "bubblewrap": _ANY_COMMAND,
    "landlock": _ANY_COMMAND,
    "--sandbox": ("--full-auto", "--sandbox"),
}
_COMMAND_MILLISECONDS = 600_000


class Played(NamedTuple):
    command: str
    failed: bool
    output: str
    seconds: float
    """From the model's call to the request that has its result."""


class Player(ScriptedModel):
    """Runs roba in `folder/project` with the caller's environment, but not claude's settings."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.project = folder, folder / "project"
        (folder / "refusing").mkdir(exist_ok=True)
        (folder / "refusing/bwrap").write_text("#!/bin/sh\nexit 1\n")
        (folder / "refusing/bwrap").chmod(0o755)

    def play(self, level, commands, *flags):
        """Run all the commands in one run of roba, and return how each went."""
        played, times = [], []

        def reply(request):
            times.append(time.perf_counter())
            if len(times) > 1:
                failed, output = _results(request)[-1].get("is_error"), request.tool_results[-1]
                seconds = times[-1] - times[-2]
                played.append(Played(commands[len(played)], bool(failed), output, seconds))
            if len(played) == len(commands):
                return say("done")
            return call("Bash", command=commands[len(played)], timeout=_COMMAND_MILLISECONDS)

        self.script(reply)
        argv = [ROBA, "--json", "--trust", "--no-stdin", *LEVELS[level], *flags, "-p", "go"]
        environment = self._environment(level)
        done = subprocess.run(argv, cwd=self.project, env=environment, capture_output=True)
        if done.returncode or len(played) < len(commands):
            sys.exit(f"roba stopped at the level {level}:\n{done.stderr.decode()}")
        if level in ("bubblewrap", "landlock"):
            used = json.loads(done.stdout)["result"]["roba"]["confinement"]["mechanism"]
            if used != level:
                sys.exit(f"roba used {used}, so {level} does not work on this machine")
        return played

    def _environment(self, level):
        own = ("ANTHROPIC_", "CLAUDE", "ROBA_", "MAKE")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        first = f"{self.folder}/refusing:" if level == "landlock" else ""
        return kept | {
            "PATH": first + kept["PATH"],
            "ROBA_CLAUDE_BIN": str(CLAUDE),
            "ANTHROPIC_API_KEY": "sk-scripted-key",
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CONFIG_DIR": str(self.folder / "claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "IS_SANDBOX": "1",  # without it, claude refuses --full-auto as root
            **NO_METADATA,
        }


def _results(request):
    lists = (each["content"] for each in request.body["messages"])
    blocks = (block for content in lists if isinstance(content, list) for block in content)
    return [block for block in blocks if block["type"] == "tool_result"]
