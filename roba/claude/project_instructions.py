"""An untrusted project's instructions, which claude does not load without its settings."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from roba.config.pool import folders_down_to
from roba.errors import ConfigError
from roba.system.files import MIB, read_text, real

_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([^\s#]+)")
_IMPORT_DEPTH = 5
_LIMIT = MIB


def project_instructions(
    cwd: Path, project: Path, may_read: Callable[[Path], bool], warn: Callable[[str], None]
) -> str:
    pending, seen, sections = [(path, 0) for path in _files(cwd, project)], set(), []
    room = _LIMIT
    while pending:
        path, depth = pending.pop(0)
        actual = real(path)
        if actual in seen or not os.path.isfile(actual):
            continue
        seen.add(actual)
        if not (is_projects_own(actual, project) and may_read(actual)):
            warn(f"{path} is left out: it is outside the untrusted project, or denied")
            continue
        try:
            text = read_text(actual, _LIMIT)
        except ConfigError as problem:
            warn(f"left out of the project's instructions: {problem}")
            continue
        if (room := room - len(text)) < 0:
            warn(f"the project's instructions are over {_LIMIT // MIB} MiB, and are cut at {path}")
            break
        sections.append(f"Project instructions in {path.relative_to(project)}:\n\n{text.strip()}")
        if depth < _IMPORT_DEPTH:
            names = _IMPORT.findall(_CODE.sub("", text))
            pending += [(real(path.parent / name), depth + 1) for name in names]
    return "\n\n".join(sections)


def is_projects_own(path: Path, project: Path) -> bool:
    return real(path).is_relative_to(project) and ".git" not in real(path).parts


def _files(cwd: Path, project: Path) -> Iterator[Path]:
    folders = folders_down_to(cwd, project)
    has_own = any(os.path.isfile(folder / name) for folder in folders for name in _NAMES)
    for folder in folders:
        yield from (folder / name for name in (_NAMES if has_own else ("AGENTS.md",)))
        if is_projects_own(rules := folder / ".claude/rules", project):
            yield from sorted(rules.rglob("*.md"))
