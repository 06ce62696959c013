"""`--error-format json`: the diagnostics of any `roba vet` command, in roast's JSON."""

import json

import click

from roba.errors import RobaError, UsageError
from roba.output.console import Console

_FLAG = "--error-format"
_CATEGORIES = {
    "findings": "findings",
    "usage": "usage",
    "config": "usage",
    "policy": "usage",
    "auth": "auth",
    "unavailable": "endpoint",
    "budget": "resource_limit",
    "timeout": "resource_limit",
    "cancelled": "cancelled",
}

option = click.option(
    _FLAG,
    metavar="text|json",
    expose_value=False,
    help="With json, stderr is one JSON object, and the report stays as it is.",
)
"""Lists the flag in `--help`. `apply` takes it first, so that it covers errors in other flags."""


def apply(console: Console, args: list[str]) -> list[str]:
    """Set the console up as the flag says, and return the other arguments."""
    rest, words = [], iter(args)
    for word in words:
        flag, equals, value = word.partition("=")
        if word == "--":
            rest += [word, *words]
        elif flag != _FLAG:
            rest.append(word)
        elif (form := (value if equals else next(words, "")).lower()) in ("text", "json"):
            console.diagnostic = _diagnostic if form == "json" else None
        else:
            raise UsageError(f"{_FLAG}: use text or json")
    return rest


def _diagnostic(error: RobaError | None, warnings: list[str]) -> str:
    fields: dict[str, object] = {}
    if error:
        category = _CATEGORIES.get(error.kind, "partial")
        fields = {"error_category": category, "message": str(error), "exit_code": error.exit_code}
    if warnings:
        fields["warnings"] = warnings
    return json.dumps(fields) + "\n" if fields else ""
