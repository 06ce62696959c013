"""The option table as click options, and what was typed as a layer's values."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from roba.cli.app import TYPED
from roba.cli.args.values import BARE, is_repeatable, typed_values
from roba.config.kinds import FLAG
from roba.config.option import Option
from roba.config.options import OPTIONS

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def params(options: Iterable[Option[Any]]) -> Iterator[click.Option]:
    for option in options:
        names = [name for name in (option.key, option.short) if name]
        shared: dict[str, Any] = {"help": option.help, "expose_value": False, "callback": _collect}
        if option.kind is FLAG:
            pair = "/".join(filter(None, (option.flag, option.off_flag)))
            yield click.Option([*names, pair], is_flag=True, default=None, **shared)
            continue
        bare: dict[str, Any] = {"is_flag": False, "flag_value": BARE} if option.bare else {}
        yield click.Option(
            [*names, option.flag],
            multiple=is_repeatable(option),
            metavar=f"[{option.metavar}]" if option.bare else option.metavar,
            shell_complete=_complete,
            **shared | bare,
        )
        if option.off_flag:
            off = [f"no_{option.key}", option.off_flag]
            shared["help"] = f"Undo a configured {option.flag}."
            yield click.Option(off, is_flag=True, default=None, **shared)


@cache
def run_command() -> click.Command:
    """A run as click sees it, for completion."""
    requests = [
        click.Option(["request", "-h"], flag_value="-h", help="Show the short help."),
        click.Option(["request", "--help"], flag_value="--help", help="Show every flag."),
        click.Option(["request", "-V", "--version"], flag_value="--version", help="Show it."),
    ]
    words = click.Argument(["words"], nargs=-1)
    every = [*params(OPTIONS.values()), *requests, words]
    return click.Command("roba", params=every, add_help_option=False)


def _collect(context: click.Context, param: click.Parameter, value: Any) -> None:
    if value is not None and value != ():
        context.meta.setdefault(TYPED, {})[param.name] = value


def _complete(context: click.Context, param: click.Parameter, start: str) -> "list[CompletionItem]":
    from roba.cli.args.completers import values_of

    return values_of(OPTIONS[param.name or ""], context, start)


def typed(context: click.Context) -> dict[str, Any]:
    return typed_values(context.meta.get(TYPED, {}))
