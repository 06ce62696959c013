"""Keep the masks up to date with the secret files that commands can read."""

import contextlib
import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path

from roba.policy.policy import Policy
from roba.policy.secrets import is_listed, secret_denial
from roba.sandbox.masks import Masks, secret_values
from roba.sandbox.repository import CommittedText
from roba.system.files import MIB, real

_TEMPLATES = (".example", ".sample", ".template", ".dist")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
"""PowerShell saves a .env so."""
_PUBLIC = re.compile(r"\.pub$|\.conf$|^known_hosts|^authorized_keys|^active_config$")
_OFTEN_MADE = (".env", ".env.local")
"""These are looked for while a command runs. Any other is found once it has ended."""


class SecretFiles:
    """The project's withheld files, and the user's files that may hold a token."""

    def __init__(self, policy: Policy, others: Iterable[Path], committed: CommittedText) -> None:
        """In `others`, only the values whose names say that they are secrets are masked."""
        self._policy, self._others = policy, set(others)
        self._paths = {*self._others, *(policy.cwd / name for name in _OFTEN_MADE)}
        self._credentials: set[Path] = set()
        self._read: dict[Path, tuple[int, int]] = {}
        self._lock = threading.Lock()
        self.masks = Masks(self._read_changed, committed.among)
        """A value stays masked after its file has changed or gone."""

    def notice(self, entries: Iterable[os.DirEntry[str]]) -> None:
        """Add those of a folder's entries that are named like secrets."""
        self._paths |= {Path(entry) for entry in entries if is_listed(self._policy, entry.path)}

    def add_credentials(self, paths: Iterable[Path]) -> None:
        """Add credentials that a command may come to read: files, and those directly in folders."""
        found = (f for path in paths for f in (path.glob("*") if os.path.isdir(path) else [path]))
        files = {file for file in found if not _PUBLIC.search(file.name)}
        with self._lock:
            self._credentials |= files
            self._paths |= files

    def _read_changed(self) -> None:
        """Add the values of the files that have changed to the masks."""
        with self._lock:
            for path in list(self._paths):
                with contextlib.suppress(OSError):
                    status = path.stat()
                    if self._read.get(path) != (stamp := (status.st_ctime_ns, status.st_size)):
                        self._read[path] = stamp
                        self.masks.add(self._values_of(path))

    def _values_of(self, path: Path) -> dict[str, str]:
        if path in self._credentials:
            text = _text(path)
            return secret_values(text, is_all_secret=text.count("\n") <= 1 or "PRIVATE KEY" in text)
        if path in self._others:
            return secret_values(_text(path), is_all_secret=False)
        if not secret_denial(self._policy, path, real):
            return {}
        # A value that a template gives, or that names the project's folder, is no secret.
        templates = (path.with_name(n + end) for n in (path.name, ".env") for end in _TEMPLATES)
        public = {value for each in templates for value in secret_values(_text(each))}
        values = secret_values(_text(path))
        # `cat` prints such a file with a NUL between its letters.
        if _start_of(path, 2) in _UTF_16_MARKS:
            values |= {"\0".join(value): name for value, name in values.items()}
        cwd = str(self._policy.cwd)
        return {v: name for v, name in values.items() if v not in public and v not in cwd}


def _start_of(path: Path, size: int) -> bytes:
    try:
        with open(path if os.path.isfile(path) else os.devnull, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _text(path: Path) -> str:
    """Return the start of a text file, or nothing for any other."""
    if (data := _start_of(path, MIB)).startswith(_UTF_16_MARKS):
        return data.decode("utf-16", errors="replace")
    return "" if b"\0" in data else data.decode("utf-8-sig", errors="surrogateescape")
