"""Commands under the real confinement, entered as a check enters it, with no claude."""

import contextlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from roba.claude.observer import Observer
from roba.config.source import DEFAULT
from roba.errors import PolicyError
from roba.run.checks import run_check
from roba.run.run import Run
from roba.run.sandboxing import confined
from roba.sandbox.confinement import probe
from roba.sandbox.grants import Grants
from roba.sandbox.programs.landlock import version
from tests.policy.asking import policy
from tests.support.config import call_of

OTHER_USER = [
    "unshare",
    *(["--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else ["--map-root-user"]),
]
"""An ordinary user if the tests run as root, and root if they do not."""
NO_NAMESPACES = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
MECHANISMS = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]


def refusing(*calls):
    """The start of a command that runs under a seccomp filter, as in a container."""
    return [sys.executable, Path(__file__).with_name("seccomp.py"), ",".join(calls)]


@cache
def _obstacle():
    rules = policy([], [], Path("/usr"))._replace(home=Path("/home/nobody"))
    try:
        probe(Grants(DEFAULT, None), {"PATH": "/usr/local/bin:/usr/bin:/bin"}, rules)
    except PolicyError as error:
        return str(error)
    return ""


def require_bubblewrap():
    if _obstacle():
        pytest.skip(_obstacle())


def require_other_user():
    if not shutil.which("unshare") or subprocess.run([*OTHER_USER, "true"]).returncode:
        pytest.skip("unshare cannot map another user here")


def require_landlock():
    if sys.platform != "linux" or version() < 3:
        pytest.skip("this kernel has no Landlock that can refuse truncation")


def use_mechanism(roba, name):
    """Make the self-test pick this mechanism."""
    if name == "bubblewrap":
        require_bubblewrap()
    elif name == "landlock":
        require_landlock()
        roba.program("bwrap", NO_NAMESPACES)
    return name


class Inside:
    def __init__(self, hooks, observer):
        self.hooks, self.warnings = hooks, observer.warnings

    def run(self, command):
        launch = self.hooks.launch
        cwd = launch.policy.cwd
        return run_check(command, 1, cwd, launch.environ, lambda: None, [self.hooks])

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
def _confined(roba, *flags, **details):
    config, _ = call_of(roba, *map(str, flags), **details)
    plan, observer = Run(config, lambda warning: None).plan, Observer()
    with confined(plan.launch, plan.grants, observer) as hooks:
        hooks.arrived(hooks.launch.policy)
        yield Inside(hooks, observer)
        hooks.finish()


def inside(roba, *flags, **details):
    require_bubblewrap()
    return _confined(roba, "--sandbox", *flags, **details)


def by_default(roba, *flags, **details):
    return _confined(roba, "--allow-tool", "Bash(make:*)", *flags, **details)


def leftovers(roba):
    """In the temporary and the home folder, and in the project where git does not look."""
    found = [*(roba.folder / "tmp").iterdir(), *roba.home.glob(".roba-*")]
    return [*found, *roba.project.glob(".claude"), *roba.project.glob(".roba-*")]
