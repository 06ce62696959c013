"""Writes the man pages and the reference from the option table and the verbs. Run `make man`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import jinja2

from roba import errors
from roba.cli.commands import help as help_text
from roba.cli.verbs import VERBS, load_verb
from roba.config import document
from roba.config.option import Clone, Option, Reach
from roba.config.options import OPTIONS, TOPICS
from roba.config.pool import FILE_LIMIT
from roba.prompt import template
from roba.system.files import MIB
from roba.version import __version__

FOLDER = Path(__file__).parent
PAGES = ("roba.1", "roba.toml.5", "roba-template.7")
REFERENCE = "../docs/reference.md"

_CLONE_MAY = {
    Clone.TURN_OFF: "",
    Clone.TURN_ON: "turn on",
    Clone.ANYTHING: "anything",
    Clone.ADD: "add",
    Clone.ASK: "ask about what is allowed",
    Clone.LOWER: "lower",
    Clone.NAME_OWN_FILES: "name its own files",
    Clone.TIGHTEN_MODE: "tighten",
}

_ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha", "`": r"\(ga"}
)


class Verb(NamedTuple):
    usage: str
    paragraphs: list[str]
    options: list[tuple[str, str]]


def roff(value: object) -> str:
    """Any text as roff, with `code` in bold. Every value in a template goes through this."""
    pieces = (piece.translate(_ESCAPES) for piece in re.split(r"`([^`\n]+)`", str(value)))
    text = "".join(rf"\fB\%{piece}\fR" if n % 2 else piece for n, piece in enumerate(pieces))
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


def cell(value: object) -> str:
    """Any text as part of a Markdown table."""
    return str(value).replace("|", r"\|")


def other_form(option: Option[Any]) -> str:
    forms = {Reach.FILE: f"`{option.key}`", Reach.VARIABLE: f"only `{option.variable}`"}
    return forms.get(option.reach, "")


def clone_may(option: Option[Any]) -> str:
    return _CLONE_MAY[option.clone] if option.reach is Reach.FILE else ""


def verbs_under(command: click.Command, path: str) -> Iterator[Verb]:
    """A group that does nothing by itself is known by its commands."""
    is_group = isinstance(command, click.Group)
    if not is_group or getattr(command, "invoke_without_command", False):
        context = click.Context(command, info_name=path, help_option_names=[])
        records = (
            param.get_help_record(context)
            for param in command.params
            if isinstance(param, click.Option) and param.name != "cwd"
        )
        yield Verb(
            usage=" ".join([path, *command.collect_usage_pieces(context)]),
            paragraphs=inspect.cleandoc(command.help or "").partition("\f")[0].split("\n\n"),
            options=[record for record in records if record],
        )
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from verbs_under(subcommand, f"{path} {name}")


def exit_statuses() -> list[type[errors.RobaError]]:
    found = (each for _, each in inspect.getmembers(errors, inspect.isclass))
    fixed = (e for e in found if issubclass(e, errors.RobaError) and e is not errors.CancelledError)
    return sorted(fixed, key=lambda error: error.exit_code)


def render(page: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        undefined=jinja2.StrictUndefined,
        finalize=cell if page == REFERENCE else roff,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{Path(page).name}.j2").render(
        version=__version__,
        help=help_text,
        topics=TOPICS,
        options=OPTIONS,
        verbs=[verb for name in VERBS for verb in verbs_under(load_verb(name), f"roba {name}")],
        exit_statuses=exit_statuses(),
        document=document,
        file_limit_mib=FILE_LIMIT // MIB,
        template=template,
        other_form=other_form,
        clone_may=clone_may,
    )


if __name__ == "__main__":
    for name in (*PAGES, REFERENCE):
        (FOLDER / name).write_text(render(name), "ascii")
