"""At the default level, keep commands from the credentials and start-up files of the user."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from roba.sandbox import credentials, guards
from roba.sandbox.layout import Access, Layout
from roba.system.files import real

_START_UP_FILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".gitconfig")
_OF_A_PROJECT = re.compile(r"\.(git(hub|ignore|attributes)?|venv|tox|next|env(\..*)?|\w+_cache)")
"""The hidden entries that belong to a project whose folder serves as HOME, as in a container."""


def hidden_entries(home: Path) -> list[str]:
    """Return the paths of the user's settings in the home folder."""
    names = os.listdir(home) if os.access(home, os.R_OK) and os.path.isdir(home) else []
    return [str(home / name) for name in names if name.startswith(".") or name == "Library"]


def keep_start_up_files(
    layout: Layout, environ: Mapping[str, str], folders: Sequence[Path]
) -> None:
    """Keep the hidden files and the programs of a home folder that is a working folder."""
    hidden = (
        Path(e) for e in hidden_entries(layout.home) if not _is_the_projects(Path(e), folders)
    )
    on_path = (Path(p) for p in os.get_exec_path(environ) if os.path.isabs(p))
    for path in map(real, (*hidden, *on_path)):
        if os.path.exists(path) and not any(folder.is_relative_to(path) for folder in folders):
            layout.carve_out(path)
    for name in _START_UP_FILES:
        guards.protect(layout, layout.home / name)


def hide_credentials(
    layout: Layout,
    environ: Mapping[str, str],
    folders: Sequence[Path],
    opened: Sequence[Path],
    scratch: Path,
) -> None:
    """Deny each credential, but for the working `folders` and the paths that flags have `opened`.

    A settings file that holds a token gets a stand-in without it, in `scratch`.
    """
    found = credentials.credential_paths(layout.home, environ)
    for name, variable in credentials.SETTINGS_WITH_TOKENS.items():
        for path in credentials.expand(name, layout.home, environ):
            text = credentials.text_of(path)
            if text != (clean := credentials.without_tokens(text)) and path not in opened:
                found.add(path)
                layout.files[path] = clean
                (copy := scratch / f"settings-{len(found)}").write_bytes(os.fsencode(clean))
                layout.stand_ins[path] = {} if variable in environ else {variable: str(copy)}
    for path in sorted(found):
        is_needed = any(folder.is_relative_to(path) for folder in folders)
        if not (is_needed or path in opened or _is_the_projects(path, folders)):
            _deny(layout, path, opened)
    if (netrc := real(layout.home / ".netrc")) in layout.credentials:
        layout.stand_ins[netrc] = {"NETRC": os.devnull}  # some tools fail on one they cannot read


def _deny(layout: Layout, path: Path, opened: Sequence[Path]) -> None:
    """Deny a credential. If a flag opens one key in ~/.ssh, deny the folder's other entries."""
    parts = path.iterdir() if any(path in each.parents for each in opened) else [path]
    for part in (p for p in parts if not any(each.is_relative_to(p) for each in opened)):
        if layout.access(part) is not Access.DENIED and not part.is_symlink():
            if layout.home.is_relative_to(layout.place_of(part)):
                layout.carved_out.add(part)
            layout.places[part] = Access.DENIED
            layout.credentials.add(part)


def _is_the_projects(path: Path, folders: Sequence[Path]) -> bool:
    is_checkout = path.parent in folders and os.path.exists(path.parent / ".git")
    return is_checkout and bool(_OF_A_PROJECT.fullmatch(path.name))
