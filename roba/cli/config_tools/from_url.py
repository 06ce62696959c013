"""`roba config init --from URL`."""

from pathlib import Path
from urllib.parse import urlsplit

from roba.cli.app import App
from roba.config import document
from roba.config.editing import keep_copy, rewrite
from roba.config.merged import as_toml
from roba.config.pool import FILE_LIMIT
from roba.errors import ConfigError, RobaError, UnavailableError, UsageError
from roba.system.files import read_text
from roba.system.http import exchange, refusal, within
from roba.system.urls import origin_of
from roba.text import table
from roba.vet.config.destinations import routes_in
from roba.vet.config.shared import SIZE_LIMIT, conflicts, merged_into, read_published
from roba.vet.config.tables import tables_in

_SECONDS = 30
_REDIRECTS = 5


def install_from(
    app: App, url: str, path: Path, force: bool = False, dry_run: bool = False
) -> None:
    """Download published review settings, show them, and merge them into the file at `path`."""
    console, url = app.console, url.strip()
    if not _is_acceptable(url):
        raise UsageError("a config URL must start with https:// and hold no credentials")
    late = UnavailableError(f"{origin_of(url)} took more than {_SECONDS} s; try later")
    # A query may be a signature, so it is not repeated.
    published = read_published(within(_SECONDS, lambda: _download(url), late), url.split("?")[0])
    console.print(as_toml(published))
    if routes := list(routes_in(tables_in(published, url), app.environ)):
        console.note(
            "\n" + table([("SETTING", "SENDS CODE TO", "WITH THE KEY IN"), *routes]) + "\n"
        )
    old = read_text(path, FILE_LIMIT) if path.exists() else ""
    replaced = conflicts(document.validate(document.parse(old, path), path), published)
    if replaced:
        console.note(f"It differs from {path} in {', '.join(replaced)}.")
    if replaced and not (force or dry_run):
        raise ConfigError("nothing was written; pass --force to replace those and keep a copy")
    if (new := merged_into(old, published, path)) == old:
        console.note(f"{path} has all of this already")
    elif dry_run or not _is_agreed(app, path):
        console.note("nothing was written")
    else:
        _write(app, path, old, new, keeps_copy=bool(replaced))


def _is_acceptable(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = url.isprintable() and "@" not in parts.netloc and parts.port != 0
    except ValueError:
        return False
    return is_plain and parts.scheme == "https" and bool(parts.hostname)


def _download(url: str) -> bytes:
    for _ in range(_REDIRECTS + 1):
        answer = exchange("GET", url, SIZE_LIMIT, {})
        if answer.status == 200:
            return answer.body
        if not answer.location:
            raise refusal(url, answer.status, "it has no config at that URL for anyone to read")
        if not _is_acceptable(answer.location):
            raise RobaError(f"{origin_of(url)} redirects to a URL that is not plain https")
        url = answer.location
    raise RobaError(f"{origin_of(url)} redirects more than {_REDIRECTS} times")


def _is_agreed(app: App, path: Path) -> bool:
    return not app.console.is_attended or app.console.confirm(f"Add this to {path}?")


def _write(app: App, path: Path, old: str, new: str, keeps_copy: bool) -> None:
    def change(present: str) -> str:
        if present != old:
            raise ConfigError(f"{path} changed meanwhile; run the command again")
        if keeps_copy:
            app.console.note(f"the old file is now {keep_copy(path)}")
        return new

    rewrite(path, change)
    app.console.note(f"wrote {path}; `roba vet doctor` tries it")
