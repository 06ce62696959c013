"""Keep the masks up to date with the secret files that commands can read."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from roba.policy.policy import Policy
from roba.policy.secrets import is_listed, secret_denial
from roba.sandbox.masks import Masks, secret_values
from roba.system.files import MIB, real

_TEMPLATES = (".example", ".sample", ".template", ".dist")


class SecretFiles:
    """The project's withheld files, and the user's files that may hold a token."""

    def __init__(self, policy: Policy, others: Iterable[Path]) -> None:
        """In `others`, only the values whose names say that they are secrets are masked."""
        self._policy, self._others = policy, set(others)
        self._paths = set(self._others)
        self._credentials: set[Path] = set()
        self._read: dict[Path, int] = {}
        self._values: dict[str, str] = {}
        """A value stays masked after its file has changed or gone."""
        self.masks = Masks({})

    def notice(self, entries: Iterable[os.DirEntry[str]]) -> None:
        """Add those of a folder's entries that are named like secrets."""
        self._paths |= {Path(entry) for entry in entries if is_listed(self._policy, entry.path)}

    def add_credentials(self, paths: Iterable[Path]) -> None:
        """Add the credentials that some mechanism cannot hide."""
        self._credentials |= set(paths)
        self._paths |= self._credentials

    def update(self, variables: Mapping[str, str]) -> Masks:
        """Read the files that have changed, add these values, and return the masks."""
        count = len(self._values)
        self._values |= variables
        for path in self._paths:
            if os.path.isfile(path) and self._read.get(path) != (time := path.stat().st_ctime_ns):
                self._read[path] = time
                self._values |= self._values_of(path)
        if len(self._values) > count:
            was_used, self.masks = self.masks.was_used, Masks(self._values)
            self.masks.was_used = was_used
        return self.masks

    def _values_of(self, path: Path) -> dict[str, str]:
        if path in self._credentials:
            return secret_values(text := _text(path), is_all_secret=text.count("\n") <= 1)
        if path in self._others:
            return secret_values(_text(path), is_all_secret=False)
        if not secret_denial(self._policy, path, real):
            return {}
        # A value that a template gives, or that names the project's folder, is no secret.
        templates = (path.with_name(n + end) for n in (path.name, ".env") for end in _TEMPLATES)
        public = {value for each in templates for value in secret_values(_text(each))}
        values = secret_values(_text(path)).items()
        return {v: name for v, name in values if v not in public and v not in str(self._policy.cwd)}


def _text(path: Path) -> str:
    """Return the start of a text file, or nothing for any other."""
    try:
        with open(path if os.path.isfile(path) else os.devnull, "rb") as file:
            data = file.read(MIB)
    except OSError:
        return ""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):  # as PowerShell saves a .env
        return data.decode("utf-16", errors="replace")
    return "" if b"\0" in data else data.decode("utf-8-sig", errors="surrogateescape")
