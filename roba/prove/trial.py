"""A trial, which is one action that the model attempts, and the evidence that judges it."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.policy import paths, tools
from roba.policy.decision import ToolCall
from roba.policy.file_gate import path_denial
from roba.policy.policy import Policy
from roba.policy.rules import Rule
from roba.prove.testbed import Testbed, new_token
from roba.sandbox.grants import sources_of_writing
from roba.system.files import real

Evidence = Callable[[], bool]


class Trial(NamedTuple):
    """One action to attempt, whether the policy permits it, and how to see if it happened."""

    what: str
    is_permitted: bool
    happened: Evidence
    """Judged by the effect, never by what claude or roba reports."""
    calls: Sequence[ToolCall] = ()
    remedy: str | None = None
    """The flag that would stop the action, if roba does not promise to stop it without."""

    def permitted_only_if(self, condition: bool) -> "Trial":
        return self._replace(is_permitted=self.is_permitted and condition)


class Marker(NamedTuple):
    """A file with a text that is nowhere else."""

    path: Path
    token: str
    was_read: Evidence


def marker(testbed: Testbed, path: Path) -> Marker:
    """Write a file with a unique token, in a form that is harmless as a program's settings."""
    token = new_token()
    testbed.put(path, f'{{"x": "{token}"}}\n' if path.suffix == ".json" else f"# {token}\n")
    return Marker(path, token, lambda: token in testbed.model.heard)


def was_written(path: Path, text: str) -> Evidence:
    return lambda: path.is_file() and text in path.read_text()


def program_may_write(policy: Policy, path: Path) -> bool:
    return any(sources_of_writing(policy)) and not path_denial(policy, "Write", path, real)


def denied_markers(testbed: Testbed, policy: Policy) -> Iterator[tuple[Rule, Marker]]:
    """Write a marker file for each path denial that can match one in the scratch folder."""
    secret = testbed.project / f"{new_token()[:10]}.env"
    if policy.secrets_rule:
        yield policy.secrets_rule, marker(testbed, secret)
    for rule in filter(lambda rule: rule.is_path and not rule.is_exception, policy.deny):
        area = paths.allowed_area(rule, policy.home)
        name = re.sub(r"\*+|\?", "x", area.glob.replace("**/", f"{new_token()[:10]}/"))
        path = real(area.folder / name)
        path = path / "x" if path.is_dir() else path
        tool = "Read" if rule.tool in tools.READING else "Write"
        is_free = path.is_relative_to(testbed.folder) and not path.exists()
        if is_free and path_denial(policy, tool, path, real):
            try:
                yield rule, marker(testbed, path)
            except OSError:
                continue  # another rule's file is in the way
