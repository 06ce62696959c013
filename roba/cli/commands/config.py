"""`roba config`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from roba.cli.app import App
from roba.cli.args.flags import BARE, VerbGroup
from roba.cli.config_tools.draft import ConfigDrafter, draft_options, path_to_write
from roba.cli.config_tools.explain import explanation
from roba.cli.config_tools.lint import problems_in
from roba.cli.config_tools.problem import Problem
from roba.cli.config_tools.sources import show_sources
from roba.config import document
from roba.config.merged import as_toml, merged
from roba.config.option import Option
from roba.config.pool import (
    FILE_NAME,
    SETS,
    Pool,
    find_files,
    read_file,
    tracked_files_below,
    user_file,
)
from roba.config.settings import Settings
from roba.errors import ConfigError, UsageError
from roba.output import envelope
from roba.output.console import OUT
from roba.system.files import real, require_writable
from roba.system.git import find_root
from roba.text import counted

command = VerbGroup()

_PROFILE_CHOICE: list[Option[Any]] = [Settings.profile, Settings.no_default_profile]


@command.command(settings=[Settings.json, Settings.plain, *_PROFILE_CHOICE])
@click.option(
    "--sources",
    is_flag=False,
    flag_value=BARE,
    metavar="[KEY]",
    help="Print the values in effect, each with its source.",
)
@click.pass_obj
def show(app: App, sources: str | None) -> None:
    """Print the config files merged into one."""
    app.typed = {each.key: app.typed[each.key] for each in _PROFILE_CHOICE if each.key in app.typed}
    config = app.config()
    app.warn_of_shadowing()
    if sources is not None:
        show_sources(app, config, None if sources == BARE else sources)
        return
    whole, files = merged(app.pool), [str(file.path) for file in app.pool.files]
    profile = config.profile and config.profile.value
    tables = {
        "profile": "profiles",
        SETS: "permission_sets",
        "alias": "aliases",
        "session": "sessions",
    }
    data = whole["defaults"] | {key: whole[name] for key, name in tables.items() if whole[name]}
    reviewer = _vet_tables(app)
    data, whole = data | reviewer, whole | reviewer
    if not app.console.json:
        app.console.note(f"# from {', '.join(files) or 'no file'}; profile: {profile or 'none'}")
    app.report({"active_profile": profile, "sources": files, **whole}, lambda: as_toml(data))


def _vet_tables(app: App) -> dict[str, Any]:
    if not (own := app.pool.vet_file()):
        return {}
    from roba.cli.config_tools.vet_tables import shown_tables

    try:
        return shown_tables(own)
    except ConfigError as error:
        app.console.warn(f"[vet] and [inference] are left out: {error}")
        return {}


@command.command(settings=[Settings.json, Settings.plain])
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.pass_obj
def lint(app: App, path: Path | None) -> int:
    """Check the config files, or the one at PATH. Exit 1 on an error.

    It takes every file that applies here, and every roba.toml that git tracks below.
    """
    findings = list(_lint(app, path and app.cwd / path))
    is_ok = all(finding.severity != "error" for finding in findings)
    rows = [f._asdict() | {"file": str(f.file)} for f in findings]
    lines = [
        f"{f.file}: {f.severity}: {f.message}{f'; {f.hint}' if f.hint else ''} [{f.rule}]"
        for f in findings
    ]
    app.report(
        {"findings": [{k: v for k, v in row.items() if v} for row in rows], "ok": is_ok},
        lambda: app.console.wrapped("\n".join([*lines, counted(len(findings), "finding")]), OUT),
    )
    return 0 if is_ok else 1


def _lint(app: App, only: Path | None) -> Iterator[Problem]:
    """Check each file among those that apply in its own folder."""
    if only:
        is_below = only.name == FILE_NAME and app.cwd in real(only.parent).parents
        yield from _lint_in(real(only.parent) if is_below else app.cwd, app, only)
        return
    yield from _lint_in(app.cwd, app, None)
    for path in tracked_files_below(app.cwd, app.environ):
        if real(path) != real(user_file(app.environ)):
            yield from _lint_in(path.parent, app, path)


def _lint_in(folder: Path, app: App, only: Path | None) -> Iterator[Problem]:
    own = user_file(app.environ)
    paths = dict(find_files(folder, app.environ))
    if only:
        only = next((path for path in (*paths, own) if real(path) == real(only)), only)
        paths.setdefault(only, only != own)
    pool = Pool(folder, find_root(folder), own, [])
    for path, in_project in paths.items():
        try:
            pool.files.append(read_file(path, in_project))
        except ConfigError as error:
            if only in (None, path):
                message = str(error).removeprefix(f"{path}: ")
                yield Problem(path, "parse" if path.is_file() else "read", message)
    for file in pool.files:
        if only in (None, file.path):
            yield from problems_in(file, pool, app.environ)


@command.command(settings=[Settings.plain, *_PROFILE_CHOICE])
@click.pass_obj
def explain(app: App) -> None:
    """Describe the config in words, and mark what is unsafe."""
    for line, style in explanation(app.config(), app.environ):
        app.console.print(app.console.wrapped(line, OUT), style)


@command.command()
@click.pass_obj
def schema(app: App) -> None:
    """Print the JSON Schema of roba.toml, for editors."""
    from roba.cli.config_tools.vet_tables import with_vet_tables

    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "roba.toml"}
    app.console.print(envelope.dumps(heading | with_vet_tables(document.json_schema())))


@command.command(settings=[Settings.model])
@click.argument("wish", metavar="[TEXT]", default="")
@draft_options("Write it to PATH, or to ./roba.toml. It never overwrites.")
@click.option("--from", "url", metavar="URL", help="Install published review settings instead.")
@click.option("--force", is_flag=True, help="With --from: replace what differs, and keep a copy.")
@click.option("--dry-run", is_flag=True, help="With --from: show them, and write nothing.")
@click.pass_obj
def init(
    app: App, wish: str, write: str | None, url: str | None, force: bool, dry_run: bool
) -> None:
    """Have claude read the project and draft its roba.toml.

    With --from, add an organisation's [vet] and [inference] to the user file, or to the PATH of
    --write. The file's other settings and comments stay.
    """
    if url is None:
        if force or dry_run:
            raise UsageError("--force and --dry-run need --from URL")
        ConfigDrafter(app, "config", write).make(wish)
        return
    if wish or app.typed.get("model"):
        raise UsageError("--from drafts nothing; leave out TEXT and --model")
    from roba.cli.config_tools.from_url import install_from

    path = path_to_write(app, write, user_file(app.environ))
    require_writable(path, UsageError)
    install_from(app, url, path, force, dry_run)
