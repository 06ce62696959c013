"""Pick the mechanism for a run, by a self-test that goes the way of every command."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.errors import PolicyError
from roba.sandbox.bubblewrap import Bubblewrap
from roba.sandbox.grants import Grants
from roba.sandbox.landlock import Landlock
from roba.sandbox.layout import Access, Layout
from roba.sandbox.mechanism import PYTHON, Mechanism, UnavailableMechanism
from roba.sandbox.seatbelt import Seatbelt
from roba.sandbox.server import SANDBOXED_PATH, SERVER, failure
from roba.sandbox.servers import Servers
from roba.sandbox.toolchains import show_toolchain
from roba.text import one_line

_SELF_TEST = """\
read -r word <"$1" && echo "$word"
true >"$2"
true <"$3" && echo environment
[ -z "$4" ] || { true >"$4" && echo written; }
echo ended
"""
"""Its arguments: a hidden file, a read-only place, a process's environment, a writable place."""
_SELF_TEST_SECONDS = 60
_OPEN_BY_DEFAULT = (
    "the network, and the sockets of local services",
    "reading your files, apart from known credentials",
    "what a command leaves in the project or a cache, which can run later",
)
_OPEN_IN_SANDBOX = ("what a command leaves in the project, which can run later",)


class Report(NamedTuple):
    """How a run is confined."""

    mechanism: str | None
    open: list[str]
    """What a command can still do, that a user might think it cannot."""

    def as_json(self) -> dict[str, Any]:
        return self._asdict()


def report(mechanism: Mechanism, layout: Layout, grants: Grants) -> Report:
    by_level = _OPEN_IN_SANDBOX if layout.is_sandbox else _OPEN_BY_DEFAULT
    hosts = ["sending what was read to an allowed host"] if grants.hosts else []
    return Report(mechanism.name, [*mechanism.left_open(layout), *by_level, *hosts])


def select(
    enter: Path,
    layout: Layout,
    grants: Grants,
    environ: Mapping[str, str],
    lock: int,
    use: Callable[[Servers], None],
) -> None:
    """Call `use` with the servers of each mechanism in turn, until one passes the self-test."""
    folder, complaints = enter.parent, []
    (marker := folder / "hidden").write_text(f"{os.urandom(8).hex()}\n")
    if layout.is_sandbox:
        layout.files[SANDBOXED_PATH] = (folder / SERVER).read_text()
        show_toolchain(layout, Path(PYTHON).parent)
        layout.show(Path(PYTHON))
    else:
        layout.carve_out(folder)
        layout.places[marker] = Access.DENIED
    waiting = [kind(folder, environ) for kind in _candidates(grants)]
    while waiting:
        shutil.rmtree(folder / "root", ignore_errors=True)  # what an earlier try has made
        use(servers := Servers(mechanism := waiting.pop(0), layout, grants, lock))
        try:
            servers.server()
            _self_test(mechanism, enter, layout, marker)
            return
        except UnavailableMechanism as problem:
            servers.close()
            if simpler := mechanism.fallback(str(problem)):
                waiting.insert(0, simpler)
            else:
                complaints.append(f"{mechanism.name}: {problem}.")
    if layout.is_sandbox:
        raise PolicyError(f"the sandbox cannot start. {complaints[0]} Or pass --no-sandbox.")
    if grants.runs_code:
        raise PolicyError(
            f"this run can run code, and nothing here can confine it. {' '.join(complaints)} "
            "To run it unconfined, pass --no-sandbox."
        )
    use(Servers(Mechanism(folder, environ), layout, grants, lock))


def _candidates(grants: Grants) -> list[type[Mechanism]]:
    if grants.sandbox:
        return [Bubblewrap]
    if sys.platform == "darwin":
        return [Seatbelt]
    must_limit_network = grants.claudes_sandbox and grants.claudes_sandbox.is_required
    return [Bubblewrap] if must_limit_network else [Bubblewrap, Landlock]


def _self_test(mechanism: Mechanism, enter: Path, layout: Layout, marker: Path) -> None:
    """Raise UnavailableMechanism unless forbidden things fail and an allowed one works."""
    forbidden, allowed = enter.with_name("written"), layout.cwd / f".roba-{os.urandom(6).hex()}"
    # Some mechanisms hold on one file system and not on another, so it writes in the real folder.
    tries_writing = layout.access(layout.cwd) is Access.WRITE and os.access(layout.cwd, os.W_OK)
    tries_writing &= not layout.home.is_relative_to(layout.cwd)
    process = "" if layout.is_sandbox else f"/proc/{os.getpid()}/environ"
    arguments = [marker, forbidden, process, allowed if tries_writing else ""]
    try:
        done = subprocess.run(
            ["/bin/sh", enter, "/bin/sh", "-c", _SELF_TEST, "sh", *map(str, arguments)],
            cwd=layout.cwd,
            env={},
            input="",
            capture_output=True,
            errors="replace",
            timeout=_SELF_TEST_SECONDS,
        )
        said, has_leaked = done.stdout.split(), forbidden.exists()
    except subprocess.TimeoutExpired:
        raise UnavailableMechanism(f"it did not start in {_SELF_TEST_SECONDS} s") from None
    finally:
        forbidden.unlink(missing_ok=True)
        if tries_writing:
            allowed.unlink(missing_ok=True)
    if has_leaked or {marker.read_text().strip(), "environment"}.intersection(said):
        raise UnavailableMechanism("it confined nothing, or too little")
    if "ended" not in said:
        complaint = one_line(done.stderr, 400).rstrip(".") or f"status {done.returncode}"
        raise failure(mechanism, complaint)
    if tries_writing and "written" not in said:
        raise failure(mechanism, "commands cannot write in the working folder")
