"""Builds click flags from the review's options, and turns typed flags back into options."""

from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from roba.cli.args.flags import VerbCommand
from roba.errors import UsageError
from roba.vet.config.options import Help, Options, Role, Topic, Tuning, flag_of, role_values
from roba.vet.field_types import checked

_ALIASES = {"task": ["--intent"]}
_ROLE_PREFIXES = {"default": "", "finder": "finder_", "verifier": "verifier_"}
_ROLE_LISTS = ("model", "effort", "provider", "profile")

# The fields that `Options` adds come before those that it inherits.
KEYS = [
    key
    for key in sorted(Options.model_fields, key=lambda key: key in Tuning.model_fields)
    if key not in ("paths", "roles")
]


class ReviewCommand(VerbCommand):
    """A command whose `--help` groups its many flags by topic."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics: dict[str, list[tuple[str, str]]] = {title: [] for title in get_args(Topic)}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                topics.setdefault(_topic(param.name or ""), []).append(record)
        for title, records in topics.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


def _topic(key: str) -> str:
    if field := (Options.model_fields | Role.model_fields).get(key):
        return _help_of(field).topic
    return "Models" if key.startswith("role_") else "Output"


def option_flags(keys: Iterable[str]) -> Iterator[click.Option]:
    """Yield a flag for each of these fields of `Options`."""
    for key in keys:
        field, names = Options.model_fields[key], [key, flag_of(key), *_ALIASES.get(key, [])]
        if field.annotation is bool:
            yield click.Option(names, is_flag=True, default=None, help=field.description)
        else:
            many = get_origin(field.annotation) is list
            yield click.Option(
                names, metavar=_help_of(field).metavar, multiple=many, help=field.description
            )


def role_flags() -> Iterator[click.Option]:
    """Yield the flags that choose models: for all roles, for one role, and as lists."""
    for role, prefix in _ROLE_PREFIXES.items():
        for key, field in Role.model_fields.items():
            flag = flag_of(prefix + key)
            also = f"For one role: {flag_of('finder_' + key)}, {flag_of('verifier_' + key)}."
            text = f"{field.description} {also}" if role == "default" else None
            yield click.Option([flag], metavar=_help_of(field).metavar, help=text, hidden=not text)
    for key in _ROLE_LISTS:
        text = f"The {key} of each role that is named. `panel` names the three lenses."
        yield click.Option([f"--role-{key}s"], metavar="ROLE=NAME,…", multiple=True, help=text)


def options_from(typed: dict[str, Any]) -> Options:
    """Validate the typed flags as `Options`. An error names the flag at fault."""
    given = {key: value for key, value in typed.items() if value is not None and value != ()}
    lists = {key: ",".join(given.get(f"role_{key}s", ())) for key in _ROLE_LISTS}
    roles = role_values(lists, UsageError)
    for role, prefix in _ROLE_PREFIXES.items():
        for key in Role.model_fields:
            if prefix + key in given:
                roles.setdefault(role, {})[key] = given[prefix + key]

    def locate(path: list[str]) -> str:
        if path[:1] != ["roles"]:
            return flag_of(path[0]) if path else "roba vet"
        if len(path) == 2:
            return f"the role `{path[1]}`"
        name = _ROLE_PREFIXES.get(path[1], "role_") + path[2]
        return flag_of(name if name in given else f"role_{path[2]}s")

    values = {key: given[key] for key in Options.model_fields if key in given}
    if _implies_panel(roles, values):
        values["panel"] = True
    return checked(Options, values | {"roles": roles}, locate, UsageError)


def _implies_panel(roles: Iterable[str], values: dict[str, Any]) -> bool:
    """Return whether only the panel's roles are named, and no flag asks for another review."""
    named = set(roles) - {"default"}
    is_other = values.keys() & {"quick", "no_verify", "interactive"}
    is_survey = str(values.get("scope")).strip().lower() == "repo"
    return bool(named) and named.isdisjoint(("finder", "verifier")) and not (is_other or is_survey)


def _help_of(field: FieldInfo) -> Help:
    return next((each for each in field.metadata if isinstance(each, Help)), Help())
