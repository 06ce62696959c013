"""Commands in the real sandbox, entered as a check enters it, with no claude."""

import contextlib
import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

from roba.claude.observer import Observer
from roba.errors import PolicyError
from roba.run.checks import run_check
from roba.run.run import Run
from roba.run.sandboxing import sandboxed
from roba.sandbox.enclosure import require_working
from tests.support.config import call_of

OTHER_USER = [
    "unshare",
    *(["--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else ["--map-root-user"]),
]
"""An ordinary user if the tests run as root, and root if they do not."""


@cache
def _obstacle():
    try:
        require_working({"PATH": "/usr/local/bin:/usr/bin:/bin"}, [], Path("/home/nobody"))
    except PolicyError as error:
        return str(error)
    return ""


def require_bubblewrap():
    if _obstacle():
        pytest.skip(_obstacle())


def require_other_user():
    if subprocess.run([*OTHER_USER, "true"], capture_output=True).returncode:
        pytest.skip("unshare cannot map another user here")


class Inside:
    def __init__(self, sandbox, observer):
        self._sandbox, self.warnings = sandbox, observer.warnings

    def run(self, command):
        launch = self._sandbox.launch
        cwd = launch.policy.cwd
        return run_check(command, 1, cwd, launch.environ, lambda: None, [self._sandbox])

    def ok(self, command):
        done = self.run(command)
        assert done.exit_code == 0, done.output
        return done.output

    def fails(self, command):
        """The shell must have started, or every failure would pass."""
        done = self.run(f"echo started; {command}")
        assert done.output.startswith("started"), done.output
        assert done.exit_code, f"{command}: {done.output}"
        return done.output


@contextlib.contextmanager
def inside(roba, *flags, **details):
    require_bubblewrap()
    config, _ = call_of(roba, "--sandbox", *map(str, flags), **details)
    plan, observer = Run(config, lambda warning: None).plan, Observer()
    with sandboxed(plan.launch, plan.sandbox, observer) as sandbox:
        sandbox.arrived(sandbox.launch.policy)
        yield Inside(sandbox, observer)


def leftovers(roba):
    """In the temporary folder, and in the project where git does not look."""
    return [*(roba.folder / "tmp").iterdir(), *roba.project.glob(".claude")]
