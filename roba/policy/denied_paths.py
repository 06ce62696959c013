"""Match paths against the deny rules, fast enough to test every file in a tree."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from roba.policy import paths, tools
from roba.policy.paths import AnchoredGlob, Resolver
from roba.policy.policy import Policy
from roba.policy.rules import Rule


class _Denial(NamedTuple):
    rule: Rule
    glob: str
    excepted: list[AnchoredGlob]


_ANY_NAME = "\uffff"
_Grouped = dict[Path, list[_Denial]]
_grouped: dict[object, _Grouped] = {}


class DeniedPaths:
    """The paths that a policy denies to one tool.

    A link is denied under its own name and its target's. Letter case and Unicode form are
    ignored, as some file systems ignore them.
    """

    def __init__(self, policy: Policy, tool: str, resolve: Resolver) -> None:
        self._resolve = resolve
        self._groups = [
            (name, paths.matcher(*(denial.glob for denial in denials)), denials)
            for folder, denials in _by_folder(policy, tool in tools.WRITING).items()
            for name in {paths.folded(os.path.normpath(folder)), paths.folded(resolve(folder))}
        ]

    def rule_for(self, path: Path) -> Rule | None:
        """Return the rule that denies a path or its link target, or None."""
        if not self._groups:
            return None
        names = dict.fromkeys((os.path.normpath(path), str(self._resolve(path))))
        return next(filter(None, map(self.rule_for_name, names)), None)

    def rule_for_name(self, name: str) -> Rule | None:
        """Return the rule that denies an absolute path, without following links, or None."""
        folded = paths.folded(name)
        for folder, matches_any, denials in self._groups:
            rest = paths.below(folder, folded)
            rest = _ANY_NAME if rest == "." else rest  # a folder is denied if all in it is
            if rest and matches_any(rest):
                for denial in denials:
                    if paths.matcher(denial.glob)(rest) and not _is_excepted(denial, name, rest):
                        return denial.rule
        return None

    def may_lie_in(self, folder: Path) -> bool:
        """Tell whether any denied path could be inside this folder."""
        name = paths.folded(self._resolve(folder))
        return any(paths.below(name, own) or paths.below(own, name) for own, _, _ in self._groups)


def exceptions_to(rule: Rule, denials: Sequence[Rule]) -> list[Rule]:
    """Return the `!` rules that make exceptions to a deny rule, without their `!`.

    Only later rules from the same source count, so one file cannot lift another's denial. As in
    claude, a pattern that starts with `/` or `~` has no exceptions and makes none.
    """
    if (rule.pattern or "").startswith(("/", "~", "..", "!")):
        return []
    return [
        later._replace(pattern=pattern)
        for later in denials[denials.index(rule) + 1 :]
        if later.is_exception and (later.tool, later.source) == (rule.tool, rule.source)
        if (pattern := (later.pattern or "")[1:]) and not pattern.startswith(("/", "~", ".."))
    ]


def _is_excepted(denial: _Denial, name: str, rest: str) -> bool:
    """Tell whether a `!` rule exempts a path. As in git, none can inside a denied folder."""
    if not any(area.covers(Path(name)) for area in denial.excepted):
        return False
    folder = denial.glob.removesuffix("**").rstrip("/")
    return bool(folder) and not ("/" in rest and paths.matcher(folder)(os.path.dirname(rest)))


def _by_folder(policy: Policy, writes: bool) -> _Grouped:
    """Group the path denials by their base folder, with a cache. Read denials also deny writing."""
    key = (writes, *policy.deny, *policy.folders, policy.home, policy.checkout, policy.worktree)
    if (known := _grouped.get(key)) is not None:
        return known
    grouped: _Grouped = {}
    for rule in (rule for rule in policy.deny if writes or rule.tool in tools.READING):
        exceptions = exceptions_to(rule, policy.deny)
        excepted = [area for each in exceptions for area in paths.denied_areas(each, policy)]
        for area in paths.denied_areas(rule, policy):
            denial = _Denial(rule, paths.folded(area.glob), excepted)
            grouped.setdefault(area.folder, []).append(denial)
    return _grouped.setdefault(key, grouped)
