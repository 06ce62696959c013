"""A `CLAUDE.md` or a rule, as claude reads it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_PATHS = re.compile(r"^paths:(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_GLOB = re.compile(r"""(?:\{[^{}\n]*\}|[^,\n"'])+""")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#\\\0])+)")


class InstructionFile(NamedTuple):
    text: str
    imports: list[str]
    paths: list[str]
    """The files that a rule is for. None is all."""


def parse_instructions(text: str) -> InstructionFile:
    front_matter = _FRONT_MATTER.match(text)
    text = text[front_matter.end() :] if front_matter else text
    paths = _paths(front_matter[1] or "") if front_matter else []
    if "@" not in text and "<!--" not in text:
        return InstructionFile(text.strip(), [], paths)
    from markdown_it import MarkdownIt

    lines, prose = text.split("\n"), []
    for block in reversed(MarkdownIt().parse(text)):
        prose += [each.content for each in reversed(block.children or []) if each.type == "text"]
        if block.type == "html_block" and block.map and block.content.lstrip().startswith("<!--"):
            prose.append(rest := _COMMENT.sub("", block.content))
            lines[slice(*block.map)] = [rest.rstrip("\n")]
    imports = [name.replace("\\ ", " ") for name in _IMPORT.findall("\n".join(reversed(prose)))]
    return InstructionFile("\n".join(lines).strip(), imports, paths)


def _paths(front_matter: str) -> list[str]:
    """Not by YAML, which refuses a bare `**/*.ts`, as claude does not."""
    value = found[1].strip() if (found := _PATHS.search(front_matter)) else ""
    value = re.sub(r"(?ms)^\s*- |\s#[^\n]*", "\n", re.sub(r"(?s)^\[(.*)\]$", r"\1", value))
    globs = [glob.strip() for glob in _GLOB.findall(value) if glob.strip()]
    return [] if globs == ["**"] else globs


def matches(path: Path, globs: Sequence[str]) -> bool:
    if not globs:
        return False
    from wcmatch import glob

    try:
        return glob.globmatch(path, globs, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)
    except Exception:  # its error for too many braces is not public
        return False


def covers(globs: Sequence[str], relative: Path) -> bool:
    """As in `.gitignore`: a name holds at any depth, and a folder for all that is in it."""
    names = (glob.rstrip("/") for glob in globs)
    anchored = [name.lstrip("/") if "/" in name else f"**/{name}" for name in names]
    return matches(relative, [*anchored, *(f"{name}/**" for name in anchored)])
