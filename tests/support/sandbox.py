"""A scratch home and project, in which the installed roba runs the real claude."""

import json
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
ROBA = Path(os.environ.get("TEST_ROBA") or Path(sys.executable).with_name("roba"))
CLAUDE = Path(
    os.environ.get("TEST_CLAUDE")
    or Path(find_spec("claude_agent_sdk").origin).parent / "_bundled/claude"
)
PATIENCE = 90
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}
"""Without it, a search for AWS keys would leave loopback."""
_LISTER = """\
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))
from roba.cli.main import main
main()
"""


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def ok(self):
        assert self.code == 0, self.err
        return self

    @property
    def result(self):
        envelope = json.loads(self.out)
        assert envelope["version"] == 1
        return envelope["result"]

    @property
    def error(self):
        """Also holds the promise that a failure leaves one document, and nothing else."""
        envelope = json.loads(self.err)
        assert (envelope["version"], envelope["error"]["exit_code"]) == (1, self.code)
        assert self.out == ""
        return envelope["error"]

    def fails(self, code, *words):
        assert self.code == code, self.err
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in self.err
        return self


class Sandbox:
    def __init__(self, folder, model):
        self.folder, self.model = folder.resolve(), model
        self.home, self.project, self.bin = (self.folder / n for n in ("home", "project", "bin"))
        for made in (self.home, self.project, self.bin, self.folder / "tmp"):
            made.mkdir()
        (self.bin / "claude").symlink_to(CLAUDE)
        (self.bin / "roba").symlink_to(ROBA)
        self._is_trusted = True
        self._env = {
            "ROBA_TRUST": "1",
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/local/bin:/usr/bin:/bin",
            "TMPDIR": str(self.folder / "tmp"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            **(
                {"ANTHROPIC_API_KEY": "sk-scripted-key", "ANTHROPIC_BASE_URL": model.url}
                if model
                else {}
            ),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "IS_SANDBOX": "1",  # without it, claude refuses --full-auto as root
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": "test",
            "GIT_AUTHOR_EMAIL": "test@example.com",
            "GIT_COMMITTER_NAME": "test",
            "GIT_COMMITTER_EMAIL": "test@example.com",
            **NO_METADATA,
        }

    @property
    def env(self):
        """The environment. It trusts the project for as long as that is no repository."""
        if self._is_trusted and self.has(".git"):
            self.distrust()
        return self._env

    @env.setter
    def env(self, variables):
        self._env = variables

    def distrust(self):
        """Leave it to roba to judge the project, as it does for a user."""
        self._is_trusted = False
        self._env.pop("ROBA_TRUST", None)

    def __call__(self, *arguments, **details):
        return self.run([ROBA, *arguments], **details)

    def unprivileged(self, *arguments):
        """Bound by the modes of files, even if the tests run as root."""
        bounds = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        return self.run([*(bounds if os.geteuid() == 0 else []), ROBA, *arguments])

    def shell(self, script, **details):
        return self.run(["bash", "-eo", "pipefail", "-c", script], **details)

    def run(self, argv, stdin="", **details):
        process = self._start(argv, stdin=subprocess.PIPE, **details)
        return finish(process, stdin if isinstance(stdin, bytes) else stdin.encode())

    def start(self, *arguments, stdin=subprocess.DEVNULL, **details):
        return self._start([ROBA, *arguments], stdin=stdin, **details)

    def _start(self, argv, env=None, cwd=".", **streams):
        merged = {name: str(v) for name, v in (self.env | (env or {})).items() if v is not None}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(list(map(str, argv)), env=merged, cwd=self.project / cwd, **streams)

    def write(self, name, content=""):
        """`name` starts at the project, or with `~/` at the home folder."""
        path = self.home / name[2:] if name.startswith("~/") else self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
        return path

    def user_config(self, text):
        return self.write("~/.config/roba.toml", text)

    def program(self, name, script):
        path = self.bin / name
        path.unlink(missing_ok=True)
        script = textwrap.dedent(script).lstrip()
        path.write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def has(self, name):
        return (self.project / name).exists()

    def git(self, *arguments, **details):
        return self.run(["git", *arguments], **details).ok.out.strip()

    def commit(self, message="a commit"):
        if not self.has(".git"):
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def become_clone(self):
        """Replaces the project with a real clone of itself."""
        self.commit()
        origin = self.project.rename(self.folder / "origin")
        subprocess.run(["git", "clone", "--quiet", origin, self.project], env=self.env, check=True)

    def imports(self, *arguments):
        """The modules that this command loads."""
        return set(self.run([sys.executable, "-c", _LISTER, *arguments]).ok.err.split())

    def logs(self):
        return sorted(self.home.glob(".claude/projects/*/*.jsonl"))

    def processes(self):
        """The ids of all that runs with this sandbox's home."""
        found, mark = [], f"HOME={self.home}\0".encode()
        for file in Path("/proc").glob("[0-9]*/environ"):
            try:
                found += [int(file.parent.name)] * (mark in file.read_bytes())
            except OSError:
                continue
        return found


def finish(process, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=PATIENCE)
    finally:
        process.kill()
    return Outcome(process.returncode, (out or b"").decode(), (err or b"").decode())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def hook(event, command):
    """Claude's settings for one hook."""
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}
