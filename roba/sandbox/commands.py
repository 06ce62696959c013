"""Decide the arguments and the variables with which a confined command starts."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from roba.policy.secret_names import is_secret_variable
from roba.sandbox.grants import Grants
from roba.sandbox.layout import Layout
from roba.sandbox.programs.server import FOLDER_REPORT
from roba.system.process import MARK_VARIABLE

_SNAPSHOT = re.compile(r"source .*?/shell-snapshots/.*?\|\| true && ", re.DOTALL)
_PLUMBING = ("CLAUDE_CODE_SHELL_PREFIX", "CLAUDE_CODE_TMPDIR", "BASH_ENV", MARK_VARIABLE)
"""With claude's mark, a background process would be ended together with claude."""


class Shell(NamedTuple):
    """The shell for claude's lines."""

    program: str
    users_prefix: str
    """The user's own CLAUDE_CODE_SHELL_PREFIX, which roba's has replaced."""

    def argv(self, line: str, layout: Layout, wrappers: str, reports_folder: bool) -> list[str]:
        """Return the command that runs a line, with the folder `wrappers` at the front of PATH."""
        snapshot = match[0] if (match := _SNAPSHOT.match(line)) else ""
        line = line.removeprefix(snapshot)
        if reports_folder:
            line = f"{{ {line}\n}} {FOLDER_REPORT}>&- && pwd -P >&{FOLDER_REPORT}"
        if not layout.is_sandbox:  # a sandbox gets none of the user's aliases and functions
            folder = shlex.quote(wrappers)
            front = f"case :$PATH in :{folder}:*) ;; *) PATH={folder}:$PATH ;; esac; "
            line = f"{snapshot}{front if wrappers else ''}{line}"
            line = f"{self.users_prefix} {shlex.quote(line)}" if self.users_prefix else line
        # The shell outside has read the start-up files. Here they would export secrets again.
        return [self.program, "-f" if "zsh" in self.program else "--norc", "-c", line]


def variables(given: Mapping[str, str], layout: Layout, grants: Grants) -> dict[str, str]:
    """Return the environment of a command whose client had the variables `given`."""
    named = {name: given[name] for name, _ in grants.env if name in given}
    named |= grants.claudes_env
    if layout.is_sandbox:
        return layout.variables | named
    kept = {k: v for k, v in given.items() if not is_secret_variable(k) and k not in _PLUMBING}
    for path, pointing in layout.stand_ins.items():
        # The client of a tool has these already, and that tool may get the real file.
        kept = {name: value for name, value in kept.items() if pointing.get(name) != value}
        kept |= pointing if path in layout.credentials else {}
    return kept | layout.variables | named
