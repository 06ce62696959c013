"""One run's sandbox: the private folder, and the script through which commands enter."""

import contextlib
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roba.errors import PolicyError
from roba.sandbox import bubblewrap as mechanism
from roba.sandbox import placeholders
from roba.sandbox.layout import Layout
from roba.sandbox.toolchains import lies_in, show_toolchains
from roba.system.process import find_program
from roba.system.scratch import scratch_folder
from roba.text import one_line

if TYPE_CHECKING:
    from roba.sandbox.proxy import Proxy

_ENTER, _SWEEP = (Path(__file__).with_name(name).read_text() for name in ("enter.sh", "sweep.sh"))
_CLOSING = 'run=$1; for part in sweep release; do [ ! -f "$run/$part" ] || . "$run/$part"; done'
_TRIAL_SECONDS = 60


class Enclosure:
    """Until `confine` is called, every command that enters fails."""

    def __init__(
        self, opened: contextlib.ExitStack, environ: Mapping[str, str], project: Sequence[Path]
    ) -> None:
        """Nothing that runs outside the sandbox is taken from the folders in `project`."""
        self._opened = opened
        path = os.get_exec_path(environ)
        safe = (each for each in path if os.path.isabs(each) and not lies_in(Path(each), project))
        self.safe_path = os.pathsep.join(safe) or os.defpath
        self._environ = {"PATH": self.safe_path}
        self.bash = str(find_program("bash", self._environ) or "/bin/bash")
        self.folder = opened.enter_context(scratch_folder({**environ, **self._environ}, _CLOSING))
        if " -" in str(self.folder):  # claude would cut the path there
            raise PolicyError(
                f"the sandbox cannot use {self.folder.parent}, whose path holds ` -`; "
                "set TMPDIR to another"
            )
        self.enter, self.claudes_folder = self.folder / "enter", self.folder / "claude"
        self.claudes_folder.mkdir(0o700)
        self._proxy: Proxy | None = None
        header = _assignments(
            run=self.folder,
            bash=self.bash,
            hooks_path=os.pathsep.join(path),
            safe_path=f"{os.defpath}{os.pathsep}{self.safe_path}",
            ending=" && pwd -P >| ",
        )
        self._write("enter", f"#!/bin/sh\n{header}{_ENTER}")
        self.enter.chmod(0o700)

    def confine(self, layout: Layout, hosts: Sequence[str] = ()) -> None:
        """Raises unless a command has then run inside."""
        inside = []
        if hosts:
            from roba.sandbox.bridge import add_bridge

            inside = add_bridge(layout, hosts, self._environ)
        layout.variables["SHELL"] = self.bash
        command = mechanism.confining_command(layout, self.folder, self._environ)
        if hosts:
            from roba.sandbox.bridge import SOCKET
            from roba.sandbox.proxy import Proxy

            socket = mechanism.in_root(self.folder, SOCKET)
            self._proxy = self._opened.enter_context(Proxy(socket, hosts))
        self._write("release", "".join(map(placeholders.release_script, layout.placeholders)))
        for path in layout.placeholders:
            self._opened.enter_context(placeholders.holding(path))
        reserved = (["reserved", str(path), to] for path, to in sorted(layout.reserved.items()))
        self._write("sweep", _SWEEP + "\n".join(map(shlex.join, reserved)))
        function = f'confine() {{ {command} {shlex.join(inside)} "$@"; }}\n'
        self._write("confine", function)
        self._try(layout.cwd)

    @property
    def receipts(self) -> int:
        """How many of claude's commands have entered."""
        return len(self._read("receipts"))

    @property
    def refused_hosts(self) -> list[str]:
        return self._proxy.refused.copy() if self._proxy else []

    @property
    def set_aside(self) -> list[str]:
        """What the sweeps have undone, in words."""
        return self._read("set-aside").splitlines()

    def sweep(self) -> None:
        """For after a command that was killed, which could not do so itself."""
        self._run(["/bin/sh", "-c", 'run=$0; . "$run/sweep"', str(self.folder)], self.folder)

    def _try(self, cwd: Path) -> None:
        word = os.urandom(8).hex()
        trial = f'if [ -e "$0" ]; then echo "it confined nothing" >&2; else echo {word}; fi'
        done = self._run(["/bin/sh", str(self.enter), self.bash, "-c", trial, str(self.enter)], cwd)
        if not os.access(self.enter, os.X_OK):
            raise PolicyError(
                f"no program can run from {self.folder.parent}; set TMPDIR to another"
            )
        if done.returncode or word not in done.stdout:
            complaint = one_line(done.stderr, 400).rstrip(".") or f"status {done.returncode}"
            remedy = mechanism.remedy(complaint)
            raise PolicyError(f"the sandbox cannot start: {complaint}. {remedy}.")

    def _run(self, argv: list[str], cwd: Path) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                argv,
                cwd=cwd,
                env=self._environ,
                input="",
                capture_output=True,
                errors="replace",
                timeout=_TRIAL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise PolicyError(f"the sandbox did not start in {_TRIAL_SECONDS} s") from None

    def _write(self, name: str, text: str) -> None:
        (self.folder / name).write_bytes(os.fsencode(text))

    def _read(self, name: str) -> str:
        file = self.folder / name
        return file.read_text(errors="replace") if file.exists() else ""


def require_working(environ: Mapping[str, str], project: Sequence[Path], home: Path) -> None:
    """Tries the mechanism on nothing but the system."""
    with contextlib.ExitStack() as opened:
        enclosure = Enclosure(opened, environ, project)
        layout = Layout(Path("/"), home)
        show_toolchains(layout, {"PATH": enclosure.safe_path}, project)
        enclosure.confine(layout)


def _assignments(**values: object) -> str:
    return "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
