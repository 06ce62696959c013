"""Make click options from the option table, and convert what was typed into settings."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from roba.cli.app import TYPED
from roba.config.kinds import FLAG, FLAG_OR_TEXT, TABLE
from roba.config.option import Option, Reach
from roba.config.options import OPTIONS, OptionTable, require_no_conflict
from roba.config.settings import Settings
from roba.errors import ConfigError, UsageError, conflict

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem
BARE = "\0"
"""The value of a flag that stands alone. No argument can hold a NUL."""


def params(options: Iterable[Option[Any]]) -> Iterator[click.Option]:
    """Yield the click options of these settings, each with its `--no-` form."""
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
    """Return the click command of a run, which has every flag and takes any words."""
    requests = [
        click.Option(["request", "-h"], flag_value="-h", help="Show the short help."),
        click.Option(["request", "--help"], flag_value="--help", help="Show every flag."),
        click.Option(["request", "-V", "--version"], flag_value="--version", help="Show it."),
    ]
    words = click.Argument(["words"], nargs=-1)
    every = [*params(OPTIONS.values()), *requests, words]
    return click.Command("roba", params=every, add_help_option=False)


def _collect(context: click.Context, param: click.Parameter, value: Any) -> None:
    """Store a typed value in the context, which a group shares with its subcommand."""
    if value is not None and value != ():
        context.meta.setdefault(TYPED, {})[param.name] = value


def _complete(context: click.Context, param: click.Parameter, start: str) -> "list[CompletionItem]":
    from roba.cli.args.completers import values_of

    return values_of(OPTIONS[param.name or ""], context, start)


def typed(context: click.Context) -> dict[str, Any]:
    """Return the settings that were typed on the command line, by key."""
    return typed_values(context.meta.get(TYPED, {}))


def is_repeatable(option: Option[Any]) -> bool:
    return option.kind.is_list or option.kind is TABLE


def typed_values(texts: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the flags' texts into values, and raise if two flags conflict."""
    given = dict(texts)
    if given.pop("no_worktree", False) and given.setdefault("worktree", False):
        raise conflict("--worktree", "--no-worktree")
    values = {key: _parsed(OPTIONS[key], text) for key, text in given.items()}
    require_no_conflict(values)
    return values


def _parsed(option: Option[Any], given: Any) -> Any:
    if isinstance(given, bool):
        return given
    if given == BARE:
        return option.bare
    if option.kind.is_list:
        return list(given)
    if option.kind is TABLE:
        return {name: value for pair in given for name, value in _read(option, pair).items()}
    # An empty value clears a configured one. Where there is none to clear, it comes from an unset
    # shell variable, which must not turn `-c "$id"` into the latest session.
    may_be_empty = option is OptionTable.prompt or (option.reach is Reach.FILE and not option.bare)
    if not (given.strip() or may_be_empty):
        raise UsageError(f"{option.flag} was given an empty {option.metavar}")
    return given.strip() if option.kind is FLAG_OR_TEXT else _read(option, given)


def _read(option: Option[Any], text: str) -> Any:
    try:
        return option.kind.parse(text)
    except ValueError:
        raise UsageError(f"{option.flag} must be {option.kind.expected}; found {text!r}") from None


def completing(table: str) -> Callable[[click.Context, click.Parameter, str], Any]:
    """Return a completer for the names in a config table, such as `profile` or `alias`."""

    def complete(context: click.Context, _param: click.Parameter, start: str) -> Any:
        from roba.cli.args.completers import names_in

        return names_in(table, context, start)

    return complete


class VerbCommand(click.Command):
    """A built-in verb. It takes `-C`, and the flags of the `settings` that it names."""

    def __init__(self, *args: Any, settings: Sequence[Option[Any]] = (), **details: Any) -> None:
        super().__init__(*args, **details)
        self.params += params([*settings, Settings.cwd_])

    def invoke(self, ctx: click.Context) -> Any:
        app = ctx.obj
        app.accept(typed(ctx))
        # Whoever has an alias of this name meant to call that. Many verbs need no sound config.
        with contextlib.suppress(ConfigError):
            if app.pool.alias(ctx.find_root().command.name):
                app.warn_of_shadowing()
        return super().invoke(ctx)


class VerbGroup(click.Group):
    """A built-in verb with subcommands. It takes `-C`."""

    command_class = VerbCommand
    group_class = type

    def __init__(self, *args: Any, **details: Any) -> None:
        super().__init__(*args, **details)
        self.params += params([Settings.cwd_])
