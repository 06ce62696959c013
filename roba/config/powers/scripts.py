"""Find the script files that a shell command names."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_SHELL_SUFFIXES = {".sh", ".bash", ".zsh", ".fish"}
_SUFFIXES = _SHELL_SUFFIXES | {
    ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php", ".lua", ".go", ".ps1",
    ".awk", ".jar", ".mk",
}  # fmt: skip
_INTERPRETER = re.compile(r"\.|source|(ba|z|da|k)?sh|python[\d.]*|node|ruby|perl|php|bun|deno")
_SEPARATORS = re.compile(r"[\s;&|<>()`=,]+")
_FOLDER_COMMAND = re.compile(r"\$\(\s*(dirname|pwd|git rev-parse)\b[^()]*\)")
_LEADING_VARIABLE = re.compile(r"^(\$\{[^}]*\}|\$\w+)?/")


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)


def named_scripts(command: str, folders: Iterable[Path]) -> Iterator[Path]:
    """Yield each script that a word names, from any of the folders or one that it changes to.

    A leading variable, as in `$CLAUDE_PROJECT_DIR/lint.sh`, is taken to be one of those folders.
    """
    bases, words = list(folders), _words(_FOLDER_COMMAND.sub("$FOLDER", command))
    program = ""
    for before, word in zip(["", *words], words, strict=False):
        program = program if before.startswith("-") else os.path.basename(before)
        names = {word, _LEADING_VARIABLE.sub("", word)}
        paths = [Path(os.path.normpath(base / name)) for base in bases for name in sorted(names)]
        if before in ("cd", "pushd", "-C", "--directory"):
            bases = list(dict.fromkeys([*bases, *filter(os.path.isdir, paths)]))
        if before == "-m":
            module = word.replace(".", "/")
            paths += [base / f"{module}{end}" for base in bases for end in (".py", "/__main__.py")]
        is_run = _INTERPRETER.fullmatch(program)
        yield from (path for path in paths if os.path.isfile(path) and (is_run or is_script(path)))


def _words(command: str) -> list[str]:
    """Split at every separator, and again as the shell does, for names that hold a space."""
    words = _SEPARATORS.split(re.sub(r"""["'\\]""", "", command))
    with contextlib.suppress(ValueError):
        words += [word for word in shlex.split(command) if " " in word]
    return list(filter(None, [*words, command]))


def is_script(file: Path) -> bool:
    return file.suffix in _SUFFIXES or os.access(file, os.X_OK) or _first_line(file)[:2] == b"#!"


def is_shell_script(file: Path) -> bool:
    return file.suffix in _SHELL_SUFFIXES or bool(re.match(rb"#!.*sh\b", _first_line(file)))


def _first_line(file: Path) -> bytes:
    with contextlib.suppress(OSError), file.open("rb") as stream:
        return stream.readline(200)
    return b""
