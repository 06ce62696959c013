"""Match the path patterns of rules, and recognize the paths that no rule may write."""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from roba.policy.policy import Policy
from roba.policy.rules import Rule, escaped

Resolver = Callable[[Path], Path]

_WILD = re.compile(r"[*?\[{\\]")
PROTECTED_NAMES = {"roba.toml", ".git", ".claude", ".claude.json", ".mcp.json"}
_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+(?=/)")


class AnchoredGlob(NamedTuple):
    """A glob, and the folder that it is relative to."""

    folder: Path
    glob: str
    """In gitignore syntax. Empty for the folder itself and all below it."""

    def covers(self, path: Path) -> bool:
        if not path.is_relative_to(self.folder):
            return False
        return not self.glob or matcher(self.glob)(str(path.relative_to(self.folder)))


@cache
def matcher(*globs: str) -> Callable[[str], bool]:
    """Return a test of whether a relative path matches any glob. An empty glob matches all."""
    from pathspec import GitIgnoreSpec

    patterns = GitIgnoreSpec.from_lines(f"/{glob or '**'}" for glob in globs).patterns
    sources = [each.regex.pattern for each in patterns if each.regex]
    search = re.compile(re.sub(r"\(\?P<\w+>", "(", "|".join(sources)) or "(?!)", re.DOTALL).search
    return lambda path: bool(search(path))


def anchor(folder: Path, glob: str) -> AnchoredGlob:
    """Anchor a glob at a folder, moving its leading literal parts into the folder."""
    parts = [part for part in glob.split("/") if part]
    literal = next((i for i, part in enumerate(parts) if _WILD.search(part)), len(parts))
    return AnchoredGlob(folder.joinpath(*parts[:literal]), "/".join(parts[literal:]))


def allowed_area(rule: Rule, home: Path) -> AnchoredGlob:
    """Return the paths that an allow rule's pattern covers.

    `//x` is absolute, `~/x` is under the home folder, and all else starts at the rule's base.
    """
    pattern = rule.pattern or ""
    if pattern.startswith("//"):
        return anchor(Path("/"), pattern)
    if pattern == "~" or pattern.startswith("~/"):
        return anchor(home, pattern[1:])
    at_any_depth = "/" not in pattern.rstrip("/") and pattern not in (".", "..")
    return anchor(rule.base, f"**/{pattern}" if at_any_depth else pattern)


def denied_areas(rule: Rule, policy: Policy) -> list[AnchoredGlob]:
    """Return the paths that a deny rule covers, under every way to read its pattern.

    In a worktree, the copies of those paths are covered too.
    """
    if rule.is_exception or not rule.is_path:
        return []
    # In `app/[id]/**`, the brackets may be part of a name.
    literal = rule._replace(pattern=re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", rule.pattern or ""))
    areas = [
        area for each in dict.fromkeys((rule, literal)) for area in _interpretations(each, policy)
    ]
    if policy.worktree:
        areas += [area._replace(folder=policy.worktree_copy(area.folder)) for area in areas]
    return list(dict.fromkeys(areas))


def _interpretations(rule: Rule, policy: Policy) -> list[AnchoredGlob]:
    pattern, areas = rule.pattern or "", [allowed_area(rule, policy.home)]
    if pattern.startswith(("//", "~")):
        return areas
    if pattern.startswith("/"):
        return [*areas, anchor(Path("/"), pattern)]
    relative = os.path.normpath(pattern)
    if relative.split("/")[0] not in (".", ".."):
        folders = {rule.base, *(folder.path for folder in policy.folders)}
        areas += [AnchoredGlob(folder, f"**/{relative}") for folder in sorted(folders)]
    return areas


def is_allowed(rule: Rule, policy: Policy, path: Path, resolve: Resolver) -> bool:
    """Tell whether an allow rule covers a path, once links are followed."""
    area = allowed_area(rule, policy.home)
    return area._replace(folder=resolve(area.folder)).covers(resolve(path))


def pattern_of(policy: Policy, path: Path) -> str:
    """Return the pattern of an allow rule that matches this absolute path and no other."""
    if path.is_relative_to(policy.cwd):
        return f"./{_literal(path.relative_to(policy.cwd))}"
    return absolute_pattern(path)


def absolute_pattern(path: Path) -> str:
    """Return the pattern that matches this absolute path from any working folder."""
    return f"/{_literal(path)}"


def _literal(path: Path) -> str:
    return re.sub(r"[\[\]{}?]", r"\\\g<0>", escaped(str(path)))


def is_protected(policy: Policy, path: Path, resolve: Resolver) -> bool:
    """Tell whether writing to a path could change what later runs may do."""
    for form in (as_written(path), resolve(path)):
        if PROTECTED_NAMES.intersection(_WORKTREE.sub("", folded(form)).split("/")):
            return True
    places = (*policy.protected, *map(policy.worktree_copy, policy.protected))
    cwd, actual = folded(policy.cwd), folded(resolve(path))
    return any(below(place, actual) and not below(place, cwd) for place in map(folded, places))


def folded(path: Path | str) -> str:
    """Return a form of the path that is the same for all its spellings.

    macOS opens one file under any letter case, and under either Unicode form of a letter like `é`.
    """
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", str(path)).casefold())


def as_written(path: Path) -> Path:
    """Normalize a path as text, without following links."""
    return Path(os.path.normpath(path))


def below(folder: str, path: str) -> str | None:
    """Return `path` relative to `folder`, or None if it is outside. Strings keep this fast."""
    start = folder.rstrip("/") + "/"
    if path.startswith(start):
        return path[len(start) :] or "."
    return "." if path == folder else None
