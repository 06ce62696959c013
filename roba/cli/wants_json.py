"""Find out whether JSON was asked for, when the command line or the config does not parse."""

import contextlib
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import Any

from roba.cli.app import App
from roba.config import document
from roba.config.environment import read_variable
from roba.config.kinds import FLAG
from roba.config.options import OPTIONS, conflicting
from roba.config.pool import FILE_LIMIT, find_files
from roba.errors import RobaError
from roba.system.files import read_text
from roba.system.json_data import at


def wants_json(app: App, argv: list[str], verb: str | None) -> bool:
    """Return whether the flags, the alias, the environment or a readable file turn JSON on."""
    documents = list(_readable_documents(app))
    aliases = [found for data in documents if (found := at(data, "alias", verb, "flags"))]
    of_alias = list(map(str, aliases[-1])) if aliases and isinstance(aliases[-1], list) else []
    typed = list(takewhile(lambda word: word != "--", argv))
    for words in (typed, of_alias):
        if said := [word for word in words if word in ("--json", "--no-json")]:
            return said[-1] == "--json"
        if any(OPTIONS[key].flag in words for key in conflicting("json")):
            return False
    with contextlib.suppress(RobaError):
        if (from_variable := read_variable(app.environ, "ROBA_JSON", FLAG)) is not None:
            return bool(from_variable)
    profile = _profile([*of_alias, *typed], app.environ.get("ROBA_PROFILE") or "default")
    values = [
        at(data, *table, "json") for table in ((), ("profile", profile)) for data in documents
    ]
    return next((value for value in reversed(values) if isinstance(value, bool)), False)


def _profile(words: list[str], otherwise: str) -> str | None:
    """Return the name of the profile that these words choose."""
    pieces = [piece for word in words for piece in word.split("=", 1)]
    named = [value for flag, value in pairwise(pieces) if flag == "--profile"]
    return named[-1] if named else None if "--no-default-profile" in words else otherwise


def _readable_documents(app: App) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(RobaError):
        for path, _ in find_files(app.cwd, app.environ):
            with contextlib.suppress(RobaError):
                yield document.parse(read_text(path, FILE_LIMIT), path) if path.is_file() else {}
