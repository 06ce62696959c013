"""Which flag would have let a command do what it says that it could not."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.policy.hosts import host_flag
from roba.sandbox.layout import Access, Layout
from roba.system.files import real

_LOOKED_AT = 16_000
_MOST_PATHS = 200
_READ_ONLY = re.compile(r"read-only file system|EROFS|resource busy|EBUSY", re.I)
_MISSING = re.compile(r"no such file|ENOENT|not found|nonexistent|not exist|cannot open", re.I)
_UNREADABLE = re.compile(r"permission denied|EACCES", re.I)
_OFFLINE = re.compile(
    r"resolve host|name resolution|network is unreachable|EAI_AGAIN|\bENOTFOUND|ENETUNREACH"
    r"|connection refused|ECONNREFUSED|(failed to|n't|not) connect to",
    re.I,
)
_PATH = re.compile(r"""(?<!\w)['"‘`]([^'"’`]+)['"’`]|(?<!\S)([^\s'"‘’`:,()]+)(?=:|$)""")  # noqa: RUF001
_HOSTS = (
    re.compile(r"host(?:name)?[:= ]+'?([\w-]+(?:\.[\w-]+)+)(?:', port=(\d{1,5}))?"),
    re.compile(r"https?://([\w.-]+)(?::(\d{1,5}))?"),
    re.compile(r"""\b(localhost|\d+\.\d+\.\d+\.\d+)['"]?(?::| port |, ?|/)(\d{1,5})"""),
)


def hints(layout: Layout, cwd: Path, command: str, output: str) -> Iterator[str]:
    """A program's words are only a lead: a path counts if the sandbox does keep it so."""
    output = output[-_LOOKED_AT:].encode(errors="replace").decode()
    command = command[:_LOOKED_AT]
    for complaint, explain in (
        (_READ_ONLY, _not_written),
        (_MISSING, _not_found),
        (_UNREADABLE, _not_read),
    ):
        lines = filter(complaint.search, output.splitlines())
        names = [name for line in lines for name in _names_in(line, command)]
        paths = [real(cwd / name) for name in names[-_MOST_PATHS:]]
        yield from filter(None, (explain(layout, path) for path in dict.fromkeys(paths)))
    if _OFFLINE.search(output):
        yield host_hint(_host_in(output, command))


def host_hint(host: str) -> str:
    return f"a command could not reach {host}; to permit it, pass --allow-host {host}"


def variable_hints(
    layout: Layout, environ: Mapping[str, str], command: str, complaint: str
) -> Iterator[str]:
    used = re.findall(r"\$\{?([A-Z][A-Z0-9_]+)", command[:_LOOKED_AT])
    for name in (*used, *re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", complaint[-_LOOKED_AT:])):
        if name in environ and name not in (*layout.variables, "PWD", "OLDPWD", "SHLVL"):
            yield f"a command did not get ${name}; to permit it, pass --sandbox-env {name}"


def _host_in(output: str, command: str) -> str:
    found = (form.search(text) for text in (output, command) for form in _HOSTS)
    if not (host := next(filter(None, found), None)):
        return "HOST"
    typed = re.search(rf"{re.escape(host[1])}:(\d{{1,5}})", command)
    return host_flag(host[1], int(host[2] or (typed[1] if typed else 443)))


def _names_in(line: str, command: str) -> list[str]:
    """Programs also put words before a colon, and their own name first."""
    names = [quoted or bare for quoted, bare in _PATH.findall(line.replace("\0", " "))]
    words = re.split(r"[\s<>;&|()'\"]+", command)
    names = names[1:] if names[1:] and line.startswith(names[0]) else names
    return [name for name in names if "/" in name or "." in name or name in words]


def _not_written(layout: Layout, path: Path) -> str | None:
    if _is_guarded(layout, path):
        return f"a command could not change {path}, which is protected or denied"
    if layout.access(path) in (Access.WRITE, Access.PRIVATE):
        return None
    folder = next(each for each in (path, *path.parents) if os.path.isdir(each))
    flag = "--writable" if path.is_relative_to(layout.cwd) else _flag("--sandbox-write", folder)
    remedy = "" if folder == folder.parent else f"; to permit it, pass {flag}"
    return f"a command could not write {path}{remedy}"


def _is_guarded(layout: Layout, path: Path) -> bool:
    place = layout.place_of(path)
    is_carved_out = layout.access(place.parent) is Access.WRITE
    if is_carved_out and layout.access(place) is not Access.WRITE:
        return True
    return any(map(path.is_relative_to, layout.placeholders))


def _not_found(layout: Layout, path: Path) -> str | None:
    if layout.access(path) not in (Access.ABSENT, Access.PRIVATE) or path.parts[1:2] == ("proc",):
        return None
    if os.path.exists(path):
        flag = _flag("--sandbox-read", path)
        return f"a command could not see {path}; to permit it, pass {flag}"
    is_there_inside = any(place.is_relative_to(path.parent) for place in layout.places)
    if os.path.isdir(path.parent) and not is_there_inside:
        flag = _flag("--sandbox-write", path.parent)
        return f"a command could not see {path.parent}; to let it write there, pass {flag}"
    return None


def _not_read(layout: Layout, path: Path) -> str | None:
    is_denied = layout.access(path) is Access.DENIED
    return f"a command could not use {path}, which the policy denies" if is_denied else None


def _flag(name: str, path: Path) -> str:
    return shlex.join([name, str(path)])
