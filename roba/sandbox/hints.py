"""Find the flag that would have let a command do what its output says that it could not.

A program's words are only a lead. A hint is given if the machine bears them out: the file is there,
the folder is writable or the port is served, outside the sandbox.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from roba.policy.hosts import host_flag, is_allowed
from roba.policy.secret_names import is_secret_variable
from roba.sandbox.credentials import TOOLS
from roba.sandbox.layout import Access, Layout
from roba.system.files import real

_LOOKED_AT = 16_000
_MOST_PATHS = 200
_HIDES_FAILURE = re.compile(r"[|;\n]")
_PYTHON_WARNING = re.compile(r".*\wWarning: .*")
_READ_ONLY = re.compile(r"read-only file system|EROFS|resource busy|EBUSY", re.I)
_MISSING = re.compile(r"no such file|ENOENT|not found|nonexistent|not exist|cannot open", re.I)
_UNREADABLE = re.compile(r"permission denied|EACCES|operation not permitted|EPERM", re.I)
_MAKING = re.compile(r"\b(creat(e|ing)|touch|mkdir|tee|cannot move)\b")
_WRITING_CODE = re.compile(r"""[,(] ?\\?['"][wax]b?\+?\\?['"]|write_(text|bytes)|writeFile""")
_PATH = re.compile(
    r"""(?<!\w)['"‘`]([^'"’`]+)['"’`]"""  # noqa: RUF001
    r"""|(?<!\S)(/[^'"‘’`:,()]{1,999}|[^\s'"‘’`:,()]+)(?=:(?!\d)|$)"""  # noqa: RUF001
)
_REFUSED = re.compile(r"connection refused|ECONNREFUSED|(failed to|n't|not) connect to", re.I)
_OFFLINE = re.compile(
    r"resolve host|name resolution|network is unreachable|EAI_AGAIN|\bENOTFOUND|ENETUNREACH"
    r"|failed to connect to (?!127\.)\d|network (was|is) disabled|network connectivity is disabled",
    re.I,
)
_HOSTS = (
    re.compile(r"host(?:name)?[:= ]+'?([\w-]+(?:\.[\w-]+)+)(?:', port=(\d{1,5}))?"),
    re.compile(r"https?://([\w.-]+)(?::(\d{1,5}))?"),
    re.compile(r"""\b(\d+\.\d+\.\d+\.\d+)['"]?(?::| port |, ?|/)(\d{1,5})"""),
)
_NOT_SIGNED_IN = re.compile(
    r"(?i)publickey|could not read (user|pass)|host key verif|authenticat|unauthori|\b40[13]\b"
    r"|credentials|log ?in\b|logged in|token"
)
_UNSET = re.compile(r"KeyError|(please |not |be |un)set|variable|missing|required", re.I)
_SET_BY_SHELL = ("PWD", "OLDPWD", "SHLVL", "HOSTNAME")


class Ended(NamedTuple):
    """A command that has ended."""

    command: str
    cwd: Path
    failed: bool
    output: str


def hints(
    layout: Layout, environ: Mapping[str, str], ended: Ended, hosts: Sequence[str] = ()
) -> Iterator[str]:
    """Yield a sentence on each thing that the confinement kept from a command."""
    if not ended.failed and not _HIDES_FAILURE.search(ended.command.strip()):
        return
    lines = ended.output[-_LOOKED_AT:].encode(errors="replace").decode().splitlines()
    output = "\n".join(line for line in lines if not _PYTHON_WARNING.match(line))
    ended = ended._replace(command=ended.command[:_LOOKED_AT], output=output)
    yield from filter(None, _path_hints(layout, ended))
    if layout.is_sandbox:
        yield from _host_hints(ended, hosts)
    for name in _variables(ended) if ended.failed else ():
        is_kept = name in layout.variables if layout.is_sandbox else not is_secret_variable(name)
        if environ.get(name) and not is_kept and name not in _SET_BY_SHELL:
            yield f"a command did not get ${name}; to permit it, pass --sandbox-env {name}"


def host_hint(host: str) -> str:
    return f"a command could not reach {host}; to permit it, pass --allow-host {host}"


def _variables(ended: Ended) -> Iterator[str]:
    """Yield the variables that a command used without setting them, and those it asked for."""
    for name in re.findall(r"\$\{?([A-Z][A-Z0-9_]+)\b(?!:?[-=])", ended.command):
        if f"{name}=" not in ended.command:
            yield name
    for line in filter(_UNSET.search, ended.output.splitlines()):
        yield from re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", line)


def needs_credentials(ended: Ended) -> bool:
    """Return whether a command failed in words that tools use when they are not signed in."""
    output = ended.output[-_LOOKED_AT:]
    refused = "\n".join(filter(_UNREADABLE.search, output.splitlines()))
    names = (name for tool in TOOLS for name in tool.paths.split())
    is_signed_out = _NOT_SIGNED_IN.search(output) or any(f"/{name}" in refused for name in names)
    return ended.failed and bool(is_signed_out)


def _host_hints(ended: Ended, allowed: Sequence[str]) -> Iterator[str]:
    for name, port in _unreached(ended):
        if not is_allowed(allowed, name, port):
            yield host_hint(name if name == "HOST" else host_flag(name, port))
        elif "fetch failed" in ended.output:
            yield (
                f"Node's `fetch` could not reach {name}, which is allowed, because it uses a proxy "
                "only from Node 22.21 on; use a newer Node"
            )
        elif _OFFLINE.search(ended.output):
            yield f"a program could not reach {name}, which is allowed: it ignores HTTPS_PROXY"


def _unreached(ended: Ended) -> Iterator[tuple[str, int]]:
    """Yield each host that a command tried to reach without the proxy, with its port."""
    texts = ended.output, ended.command
    if _REFUSED.search(ended.output):
        name = re.search(r"localhost|127\.\d+\.\d+\.\d+", said := "\n".join(texts))
        for port in sorted({*map(int, re.findall(r"\b\d{4,5}\b", said))} & _served_ports()):
            yield name[0] if name else "localhost", port
    if _OFFLINE.search(ended.output):
        if host := next(filter(None, (f.search(text) for text in texts for f in _HOSTS)), None):
            typed = re.search(rf"{re.escape(host[1])}:(\d{{1,5}})", ended.command)
            yield host[1], int(host[2] or (typed[1] if typed else 443))
        elif ended.failed:
            yield "HOST", 443


def _served_ports() -> set[int]:
    """Return the ports that listen outside. To connect would reach what was kept away."""
    tables = "".join(file.read_text() for file in Path("/proc/net").glob("tcp*"))
    return {int(port, 16) for port in re.findall(r":(\w{4}) 0+:0000 0A ", tables)}


def _path_hints(layout: Layout, ended: Ended) -> Iterator[str | None]:
    for path in _paths(_READ_ONLY, ended):
        yield _not_written(layout, path)
    for path, line in _paths(_MISSING, ended).items():
        yield _not_found(layout, path, _was_writing(path, line, ended))
    for path in _paths(_UNREADABLE, ended):
        if layout.access(path) is Access.DENIED:
            yield _denied(layout, path)
        elif not layout.is_sandbox and (os.access(path, os.R_OK) or not os.path.lexists(path)):
            yield _not_written(layout, path)  # Landlock refuses a write in these words


def _denied(layout: Layout, path: Path) -> str:
    if layout.place_of(path) not in layout.credentials:
        return f"a command could not use {path}, which the policy denies"
    flag = _flag("--sandbox-read", path if os.path.exists(path) else layout.place_of(path))
    return f"a command could not read {path}, a credential; to permit it, pass {flag}"


def _paths(complaint: re.Pattern[str], ended: Ended) -> dict[Path, str]:
    """Return the paths on the lines of output that make this complaint, each with its line."""
    words = set(re.split(r"[\s<>;&|()'\"]+", ended.command))
    named = []
    for line in filter(complaint.search, ended.output.replace("\0", " ").splitlines()):
        # Programs also put words before a colon, and their own name first.
        names = [quoted or bare for quoted, bare in _PATH.findall(line)]
        names = names[1:] if names[1:] and line.startswith(names[0]) else names
        named += [(name, line) for name in names if "/" in name or "." in name or name in words]
    return {real(ended.cwd / name): line for name, line in named[-_MOST_PATHS:]}


def _was_writing(path: Path, line: str, ended: Ended) -> bool:
    """Return whether a path that was not found was to be written, and not to be read."""
    redirection = rf"""> ?(['"][^'"]*|\S*){re.escape(path.name)}"""
    if _MAKING.search(line) or re.search(redirection, ended.command):
        return True
    is_in_code = any(map(_WRITING_CODE.search, (ended.command, ended.output)))
    return is_in_code and not os.path.exists(path)


def _not_written(layout: Layout, path: Path) -> str | None:
    """Return the hint for a path that could not be written, if the confinement is the cause."""
    if _is_guarded(layout, path):
        return f"a command could not change {path}, which is protected or denied"
    folder = next(each for each in (path, *path.parents) if os.path.isdir(each))
    is_kept_from_it = layout.access(path) not in (Access.WRITE, Access.PRIVATE, Access.COPY)
    if not is_kept_from_it or folder == folder.parent or not os.access(folder, os.W_OK):
        return None
    target = path if folder == layout.home and os.path.isfile(path) else folder
    flag = "--writable" if path.is_relative_to(layout.cwd) else _flag("--sandbox-write", target)
    return f"a command could not write {path}; to permit it, pass {flag}"


def _is_guarded(layout: Layout, path: Path) -> bool:
    """Return whether a path is protected or denied, so that no flag makes it writable."""
    place = layout.place_of(path)
    is_in_project = layout.access(place.parent) is Access.WRITE and not layout.cwd.is_relative_to(
        place
    )
    if is_in_project and layout.access(place) is not Access.WRITE and place != layout.home:
        return True
    return any(map(path.is_relative_to, layout.placeholders))


def _not_found(layout: Layout, path: Path, was_writing: bool) -> str | None:
    """Return the hint for a path that was not found, if the confinement hides it."""
    if layout.place_of(path) in layout.credentials and os.path.exists(path):
        return _denied(layout, path)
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
