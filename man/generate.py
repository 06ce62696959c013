"""Write the man pages and the reference from the option table and the verbs. Run `make man`."""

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
REFERENCE = "../docs/reference/cli.md"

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

_OTHER_VARIABLES = {
    "ROBA_CLAUDE_BIN": "The claude to run, in place of the one on `PATH`.",
    "ROBA_NO_WORKTREE": "A switch that acts as `--no-worktree`.",
    "ROBA_DEBUG": "If it is set, a bug in roba ends in a traceback.",
    "CLAUDE_CONFIG_DIR": "Where claude keeps its settings and logs, in place of `~/.claude`.",
    "XDG_CONFIG_HOME": "The folder of the user file, in place of `~/.config`.",
    "NO_COLOR": "If it is set, nothing is coloured.",
    "VISUAL": "The editor for `-e`.",
    "EDITOR": "The editor for `-e`, if `VISUAL` is unset.",
}

_ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha", "`": r"\(ga"}
)


class Prose(str):
    """Markdown that stands outside a table, and so needs no escapes."""


class Verb(NamedTuple):
    """The help of one command."""

    usage: str
    paragraphs: list[str]
    options: list[tuple[str, str]]


def roff(value: object) -> str:
    """Escape text for roff, with `code` in bold. Every value in a man page goes through this."""
    pieces = (piece.translate(_ESCAPES) for piece in re.split(r"`([^`\n]+)`", str(value)))
    text = "".join(rf"\fB\%{piece}\fR" if n % 2 else piece for n, piece in enumerate(pieces))
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


def cell(value: object) -> str:
    """Escape text for a Markdown table, unless it is marked as prose."""
    return value if isinstance(value, Prose) else str(value).replace("|", r"\|")


def other_forms(option: Option[Any]) -> str:
    """Return the key and the variable of a setting, as far as it has them."""
    forms = {Reach.FILE: option.key, Reach.VARIABLE: option.variable}
    return ", ".join(f"`{form}`" for reach, form in forms.items() if option.reach >= reach)


def clone_may(option: Option[Any]) -> str:
    return _CLONE_MAY[option.clone] if option.reach is Reach.FILE else ""


def verbs_under(command: click.Command, path: str) -> Iterator[Verb]:
    """Yield a command and all below it, except a group that does nothing by itself."""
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
    environment.filters["prose"] = Prose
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
        other_forms=other_forms,
        variables=_OTHER_VARIABLES,
        clone_may=clone_may,
    )


if __name__ == "__main__":
    for name in (*PAGES, REFERENCE):
        (FOLDER / name).write_text(render(name), "utf-8")
