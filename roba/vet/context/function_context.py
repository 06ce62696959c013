"""Finds functions in languages that have no grammar here, by git's patterns and our own."""

import re
from collections import defaultdict
from collections.abc import Sequence

from roba.vet.change.diff import FileDiff
from roba.vet.change.hunks import HUNK_HEADER, DiffSide, diff_blobs
from roba.vet.change.repository import ScratchRepository
from roba.vet.context.grammars import extension_of

_KEYWORDS = "def|defp|fn|fun|func|function|proc|sub|subroutine"
_AFTER_A_KEYWORD = re.compile(
    rf"\b({_KEYWORDS}|class|struct|enum|trait|interface|type|define)( +<[^>]*>| +\([^)]*\))?"
    r"[ *]+(\w+[.:])*$|^(export )?(const|let) $"
)
_AFTER_TYPES = re.compile(r"[\s\w<>\[\],?*&:~]*")
_STATEMENT = re.compile(
    r"\b(if|else|elseif|for|foreach|while|switch|catch|return|new|await|go|defer|raise|throw|assert|using|lock)\b"
)
_FIRST_WORDS = re.compile(r"[\w-]+")
_DECLARATION_LENGTH = 200
# Git's own patterns, and one for the languages that it does not know.
_DRIVERS = {
    "bash": ".sh .bash .zsh",
    "cpp": ".c .h .cc .cpp .cxx .hh .hpp .hxx .cu",
    "csharp": ".cs",
    "css": ".css .scss .less",
    "elixir": ".ex .exs",
    "fortran": ".f .f90 .f95",
    "kotlin": ".kt .kts",
    "objc": ".m .mm",
    "pascal": ".pas",
    "perl": ".pl .pm",
    "php": ".php",
    "java": ".java .dart",
    "keyword": ".swift .scala .groovy .lua .zig .nim .jl .sol .ps1 .psm1 .vue .svelte .py",
}
_KEYWORD_DRIVER = rf"diff.keyword.xfuncname=^[ \t]*([a-z@]+ +)*({_KEYWORDS}) .*$"


def function_spans(repo: ScratchRepository, files: Sequence[FileDiff]) -> dict[str, list[range]]:
    """Return, by path, the new file's lines that `git diff --function-context` would show."""
    if not files:
        return {}
    attributes = repo.scratch.folder / "drivers"
    attributes.write_text("".join(f"*.{name} diff={name}\n" for name in _DRIVERS))
    by_name = {f"{number}.{_driver(file.path)}": file for number, file in enumerate(files)}
    blobs = {
        name: (DiffSide(f.old.object_id), DiffSide(f.new.object_id)) for name, f in by_name.items()
    }
    settings = (f"core.attributesFile={attributes}", _KEYWORD_DRIVER)
    spans = defaultdict(list)
    for name, line in diff_blobs(repo, blobs, ["-W", "-U0"], settings):
        if header := HUNK_HEADER.match(line):
            first, count = int(header[3]), int(header[4] or 1)
            spans[by_name[name].path].append(range(first, first + count))
    return spans


def may_define(before: str, after: str) -> bool:
    """Return whether a name between `before` and `after` looks like a definition."""
    if len(before) > _DECLARATION_LENGTH:
        return False
    if _AFTER_A_KEYWORD.search(before):
        return True
    has_body = after.rstrip().endswith("{") or (before.strip() and not after.rstrip().endswith(";"))
    is_typed = _AFTER_TYPES.fullmatch(before) and not _STATEMENT.search(before)
    return bool(after.startswith("(") and has_body and is_typed)


def declared_name(line: str) -> str | None:
    """Return the name of the function that the line seems to start, if any."""
    for word in _FIRST_WORDS.finditer(line[:_DECLARATION_LENGTH]):
        before, after = line[: word.start()], line[word.end() :]
        if not (after.startswith((".", ":")) or _STATEMENT.fullmatch(word[0])) and may_define(
            before, after
        ):
            return word[0]
    return None


def _driver(path: str) -> str:
    ending = extension_of(path)
    return next((name for name, known in _DRIVERS.items() if ending in known.split()), "plain")
