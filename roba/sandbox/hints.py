"""Which flag would have let a command do what it says that it could not.

A program's words are only a lead. A hint is given if the machine bears them out: the file is there,
the folder is writable or the port is served, outside the sandbox.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from roba.policy.hosts import host_flag
from roba.sandbox.layout import Access, Layout
from roba.system.files import real

_LOOKED_AT = 16_000
_MOST_PATHS = 200
_HIDES_FAILURE = re.compile(r"[|;\n]")
_PYTHON_WARNING = re.compile(r".*\wWarning: .*")
_READ_ONLY = re.compile(r"read-only file system|EROFS|resource busy|EBUSY", re.I)
_MISSING = re.compile(r"no such file|ENOENT|not found|nonexistent|not exist|cannot open", re.I)
_UNREADABLE = re.compile(r"permission denied|EACCES", re.I)
_MAKING = re.compile(r"\b(creat(e|ing)|touch|mkdir|tee|cannot move)\b")
_WRITING_CODE = re.compile(r"""[,(] ?\\?['"][wax]b?\+?\\?['"]|write_(text|bytes)|writeFile""")
_PATH = re.compile(
    r"""(?<!\w)['"‘`]([^'"’`]+)['"’`]"""  # noqa: RUF001
    r"""|(?<!\S)(/[^'"‘’`:,()]{1,999}|[^\s'"‘’`:,()]+)(?=:(?!\d)|$)"""  # noqa: RUF001
)
_REFUSED = re.compile(r"connection refused|ECONNREFUSED|(failed to|n't|not) connect to", re.I)
_OFFLINE = re.compile(
    r"resolve host|name resolution|network is unreachable|EAI_AGAIN|\bENOTFOUND|ENETUNREACH"
    r"|failed to connect to (?!127\.)\d",
    re.I,
)
_HOSTS = (
    re.compile(r"host(?:name)?[:= ]+'?([\w-]+(?:\.[\w-]+)+)(?:', port=(\d{1,5}))?"),
    re.compile(r"https?://([\w.-]+)(?::(\d{1,5}))?"),
    re.compile(r"""\b(\d+\.\d+\.\d+\.\d+)['"]?(?::| port |, ?|/)(\d{1,5})"""),
)
_UNSET = re.compile(r"KeyError|(please |not |be |un)set|variable|missing|required", re.I)
_SET_BY_SHELL = ("PWD", "OLDPWD", "SHLVL", "HOSTNAME")


class Ended(NamedTuple):
    command: str
    cwd: Path
    failed: bool
    output: str


def hints(layout: Layout, environ: Mapping[str, str], ended: Ended) -> Iterator[str]:
    if not ended.failed and not _HIDES_FAILURE.search(ended.command.strip()):
        return
    lines = ended.output[-_LOOKED_AT:].encode(errors="replace").decode().splitlines()
    output = "\n".join(line for line in lines if not _PYTHON_WARNING.match(line))
    ended = ended._replace(command=ended.command[:_LOOKED_AT], output=output)
    yield from filter(None, _path_hints(layout, ended))
    yield from map(host_hint, _hosts(layout, ended))
    for name in _variables(ended) if ended.failed else ():
        if environ.get(name) and name not in (*layout.variables, *_SET_BY_SHELL):
            yield f"a command did not get ${name}; to permit it, pass --sandbox-env {name}"


def host_hint(host: str) -> str:
    return f"a command could not reach {host}; to permit it, pass --allow-host {host}"


def _variables(ended: Ended) -> Iterator[str]:
    """Those that the command used with no value of its own, and those that it asked for."""
    for name in re.findall(r"\$\{?([A-Z][A-Z0-9_]+)\b(?!:?[-=])", ended.command):
        if f"{name}=" not in ended.command:
            yield name
    for line in filter(_UNSET.search, ended.output.splitlines()):
        yield from re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", line)


def _hosts(layout: Layout, ended: Ended) -> Iterator[str]:
    texts = ended.output, ended.command
    if _REFUSED.search(ended.output):
        name = re.search(r"localhost|127\.\d+\.\d+\.\d+", said := "\n".join(texts))
        for port in sorted({*map(int, re.findall(r"\b\d{4,5}\b", said))} & _served_ports()):
            yield host_flag(name[0] if name else "localhost", port)
    # The proxy knows what it refused, and no flag helps a program that ignores it.
    if _OFFLINE.search(ended.output) and "http_proxy" not in layout.variables:
        if host := next(filter(None, (f.search(text) for text in texts for f in _HOSTS)), None):
            typed = re.search(rf"{re.escape(host[1])}:(\d{{1,5}})", ended.command)
            yield host_flag(host[1], int(host[2] or (typed[1] if typed else 443)))
        elif ended.failed:
            yield "HOST"


def _served_ports() -> set[int]:
    """From the kernel's table, since to connect would reach what the sandbox kept away."""
    tables = "".join(file.read_text() for file in Path("/proc/net").glob("tcp*"))
    return {int(port, 16) for port in re.findall(r":(\w{4}) 0+:0000 0A ", tables)}


def _path_hints(layout: Layout, ended: Ended) -> Iterator[str | None]:
    for path in _paths(_READ_ONLY, ended):
        yield _not_written(layout, path)
    for path, line in _paths(_MISSING, ended).items():
        yield _not_found(layout, path, _was_writing(path, line, ended))
    for path in _paths(_UNREADABLE, ended):
        if layout.access(path) is Access.DENIED:
            yield f"a command could not use {path}, which the policy denies"


def _paths(complaint: re.Pattern[str], ended: Ended) -> dict[Path, str]:
    """Each with the line that names it."""
    words = set(re.split(r"[\s<>;&|()'\"]+", ended.command))
    named = []
    for line in filter(complaint.search, ended.output.replace("\0", " ").splitlines()):
        # Programs also put words before a colon, and their own name first.
        names = [quoted or bare for quoted, bare in _PATH.findall(line)]
        names = names[1:] if names[1:] and line.startswith(names[0]) else names
        named += [(name, line) for name in names if "/" in name or "." in name or name in words]
    return {real(ended.cwd / name): line for name, line in named[-_MOST_PATHS:]}


def _was_writing(path: Path, line: str, ended: Ended) -> bool:
    """A write in a hidden folder and a read of an absent file get the same error."""
    redirection = rf"""> ?(['"][^'"]*|\S*){re.escape(path.name)}"""
    if _MAKING.search(line) or re.search(redirection, ended.command):
        return True
    is_in_code = any(map(_WRITING_CODE.search, (ended.command, ended.output)))
    return is_in_code and not os.path.exists(path)


def _not_written(layout: Layout, path: Path) -> str | None:
    if _is_guarded(layout, path):
        return f"a command could not change {path}, which is protected or denied"
    folder = next(each for each in (path, *path.parents) if os.path.isdir(each))
    is_kept_from_it = layout.access(path) not in (Access.WRITE, Access.PRIVATE)
    if not is_kept_from_it or folder == folder.parent or not os.access(folder, os.W_OK):
        return None
    flag = "--writable" if path.is_relative_to(layout.cwd) else _flag("--sandbox-write", folder)
    return f"a command could not write {path}; to permit it, pass {flag}"


def _is_guarded(layout: Layout, path: Path) -> bool:
    place = layout.place_of(path)
    is_carved_out = layout.access(place.parent) is Access.WRITE
    if is_carved_out and layout.access(place) is not Access.WRITE:
        return True
    return any(map(path.is_relative_to, layout.placeholders))


def _not_found(layout: Layout, path: Path, was_writing: bool) -> str | None:
    if layout.access(path) not in (Access.ABSENT, Access.PRIVATE) or path.parts[1:2] == ("proc",):
        return None
    is_there_inside = any(place.is_relative_to(path.parent) for place in layout.places)
    if was_writing and os.access(path.parent, os.W_OK) and not is_there_inside:
        flag = _flag("--sandbox-write", path.parent)
        return f"a command could not write {path}; to permit it, pass {flag}"
    if os.path.exists(path):
        return f"a command could not see {path}; to permit it, pass {_flag('--sandbox-read', path)}"
    return None


def _flag(name: str, path: Path) -> str:
    return shlex.join([name, str(path)])
