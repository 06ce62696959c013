"""Decide the arguments and the variables with which a confined command starts."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from roba.policy.secret_names import is_secret_variable
from roba.sandbox.grants import Grants
from roba.sandbox.layout import OWN_FOLDER, Access, Layout
from roba.sandbox.mechanism import PYTHON
from roba.sandbox.programs import git_guard
from roba.sandbox.programs.server import FOLDER_REPORT
from roba.system.process import MARK_VARIABLE, find_program

PREFIX_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
_SNAPSHOT = re.compile(r"source .*?/shell-snapshots/.*?\|\| true && ", re.DOTALL)
_PLUMBING = (PREFIX_VARIABLE, "CLAUDE_CODE_TMPDIR", "BASH_ENV")
_OWN_MARK = {MARK_VARIABLE: "confined"}
"""With claude's own mark, a background process would be ended together with claude."""


class Shell(NamedTuple):
    """The shell for claude's lines."""

    program: str
    users_prefix: str
    """The user's own CLAUDE_CODE_SHELL_PREFIX, which roba's has replaced, as shell words."""
    functions: str = ""
    """Definitions that go before each line."""

    def argv(self, line: str, layout: Layout, wrappers: str, reports_folder: bool) -> list[str]:
        """Return the command that runs a line, with the folder `wrappers` at the front of PATH."""
        snapshot = match[0] if (match := _SNAPSHOT.match(line)) else ""
        line = line.removeprefix(snapshot)
        if reports_folder:
            line = f"{{ {line}\n}} {FOLDER_REPORT}>&- && pwd -P >&{FOLDER_REPORT}"
        line = f"{self.functions}{line}"
        if not layout.is_sandbox:  # a sandbox gets none of the user's aliases and functions
            folder = shlex.quote(wrappers)
            front = f"case :$PATH in :{folder}:*) ;; *) PATH={folder}:$PATH ;; esac; "
            line = f"{snapshot}{front if wrappers else ''}{line}"
            line = f"{self.users_prefix} {shlex.quote(line)}" if self.users_prefix else line
        # The shell outside has read the start-up files. Here they would export secrets again.
        return [self.program, "-f" if "zsh" in self.program else "--norc", "-c", line]


def shell_of(environ: Mapping[str, str], is_sandbox: bool) -> Shell:
    """Return the user's shell if claude can use it, and their prefix. A sandbox always has bash."""
    named = () if is_sandbox else (environ.get("CLAUDE_CODE_SHELL", ""), environ.get("SHELL", ""))
    usable = (name for name in named if os.path.basename(name) in ("bash", "zsh"))
    found = (find_program(name, environ) for name in (*usable, "bash", "/bin/bash", "zsh"))
    # As in claude, all before the last option is the program's path, spaces included.
    prefix = environ.get(PREFIX_VARIABLE, "")
    path, dash, options = prefix.rpartition(" -") if " -" in prefix else (prefix, "", "")
    words = f"{shlex.quote(path)}{dash}{options}" if path else ""
    return Shell(str(next(filter(None, found), "/bin/bash")), words)


def guard_arguments(root: Path, layout: Layout) -> list[str]:
    """Return the arguments of `git_guard` that go before git's own."""
    limited = (path for path, access in layout.places.items() if access is not Access.WRITE)
    inside = (p.relative_to(root) for p in (*limited, *layout.reserved) if root in p.parents)
    return [str(root), *(str(path) for path in inside if ".git" not in path.parts), "--"]


def offer_git_guard(root: Path, layout: Layout) -> str:
    """Put `git_guard` into a sandbox, and return a shell function `git` that goes through it."""
    layout.files[script := OWN_FOLDER / "git_guard.py"] = Path(git_guard.__file__).read_text()
    guard = shlex.join([PYTHON, "-I", "-S", str(script), *guard_arguments(root, layout)])
    verbs = "|".join(f'*" {verb} "*' for verb in sorted(git_guard.VERBS))
    return f'git() {{ case " $* " in {verbs}) {guard} "$@" ;; *) command git "$@" ;; esac; }}; '


def variables(given: Mapping[str, str], layout: Layout, grants: Grants) -> dict[str, str]:
    """Return the environment of a command whose client had the variables `given`."""
    defined = {**given, **grants.claudes_env}
    named = {name: defined[name] for name, _ in grants.env if name in defined}
    if layout.is_sandbox:
        return layout.variables | named
    kept = {k: v for k, v in given.items() if not is_secret_variable(k) and k not in _PLUMBING}
    for path, pointing in layout.stand_ins.items():
        kept |= pointing if path in layout.credentials else {}
    return kept | _OWN_MARK | layout.variables | named


def tool_variables(given: Mapping[str, str], layout: Layout) -> dict[str, str]:
    """Return the environment of a named tool: that of the confined command which called it.

    A variable that leads to a stand-in is dropped if the tool may read the real file.
    """
    opened = (each for path, each in layout.stand_ins.items() if path not in layout.credentials)
    dropped = {pair for pointing in opened for pair in pointing.items()}
    return dict(given.items() - dropped)
