"""The commit gate's hook, and each repository's answer to it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from roba.errors import UsageError
from roba.git import git
from roba.vet.change.repository import Repository

_KEY = "roba.gate"
_MARK = b"Installed by `roba vet gate enable`"
_SHELL_SCRIPT = re.compile(rb"#! *((?:/[\w/]*/|/usr/bin/env +)(?:ba|da)?sh(?: +-[eux]+)?) *\n")


class GateStatus(NamedTuple):
    enabled: bool
    opted_in: bool | None
    """None if the user was never asked."""
    hook: str
    installed: bool
    shared: bool
    earlier_hook: str | None


class Gate:
    def __init__(self, cwd: Path, environ: Mapping[str, str]) -> None:
        self._repository = repository = Repository(cwd, environ)
        # Not through the repository, which turns hooks off for roba's own commands.
        hooks = git(cwd, "rev-parse", "--git-path", "hooks", environ=environ).rstrip("\n")
        self._hook = (cwd / hooks).resolve() / "pre-commit"
        self._earlier = self._hook.with_name("pre-commit.before-roba")
        self._is_shared = not self._hook.is_relative_to(repository.common_folder)

    def status(self) -> GateStatus:
        answer = self._repository.ask("config", "--local", "--bool", _KEY)
        installed = self._is_ours() and os.access(self._hook, os.X_OK)
        return GateStatus(
            enabled=installed and answer == "true",
            opted_in=answer == "true" if answer else None,
            hook=str(self._hook),
            installed=installed,
            shared=self._is_shared,
            earlier_hook=str(self._earlier) if os.path.lexists(self._earlier) else None,
        )

    def enable(self) -> None:
        self._hook.parent.mkdir(parents=True, exist_ok=True)
        is_taken = os.path.lexists(self._hook) and not self._is_ours()
        if is_taken and os.path.lexists(self._earlier):
            raise UsageError(f"both {self._hook} and {self._earlier} exist; merge them into one")
        earlier = self._hook if is_taken else self._earlier
        script = Path(__file__).with_name("hook.sh").read_bytes()
        draft = self._hook.with_name(f".pre-commit.{os.getpid()}")
        draft.write_bytes(script.replace(b"@EARLIER_HOOK@", _call_of(earlier)))
        draft.chmod(0o755)
        if is_taken:
            self._hook.rename(self._earlier)
        draft.replace(self._hook)
        self.remember(opted_in=True)

    def disable(self) -> None:
        """A shared hook stays, for the other repositories."""
        self.remember(opted_in=False)
        if self._is_shared or not self._is_ours():
            return
        if os.path.lexists(self._earlier):
            self._earlier.replace(self._hook)
        else:
            self._hook.unlink()

    def remember(self, opted_in: bool) -> None:
        self._repository.run("config", "--local", _KEY, str(opted_in).lower())

    def _is_ours(self) -> bool:
        return self._hook.is_file() and _MARK in self._hook.read_bytes()


def _call_of(earlier: Path) -> bytes:
    """Hook managers such as husky go by the script's name, so a shell script keeps its own."""
    text = earlier.read_bytes() if earlier.is_file() else b""
    if (shell := _SHELL_SCRIPT.match(text)) and b"BASH_SOURCE" not in text:
        return shell[1] + b""" -c '. "$0.before-roba"' "$0\""""
    return b'"$0.before-roba"'
