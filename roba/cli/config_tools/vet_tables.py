"""`[vet]` and `[inference]` in the config verbs. Loading pydantic is slow, so import this late."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from roba.cli.config_tools.problem import Problem
from roba.config.pool import ConfigFile
from roba.errors import ConfigError, RobaError
from roba.vet.config.destinations import literal_secrets, routes_in
from roba.vet.config.tables import VetConfig, VetTables, tables_in
from roba.vet.passes.prompting import Prompter

_READABLE_BY_OTHERS = 0o044


def vet_problems(file: ConfigFile) -> Iterator[Problem]:
    """Yield the lint's findings for `[vet]` and `[inference]`."""
    try:
        tables = tables_in(file.data, file.path)
    except ConfigError as error:
        yield Problem(file.path, "vet", str(error).removeprefix(f"{file.path}: "))
        return
    if tables.vet.upload.is_in_use and (fault := tables.vet.upload.fault):
        yield Problem(file.path, "vet", fault)
    if not (file.path and file.path.exists()):  # a draft
        return
    try:
        if not file.is_in_a_checkout:  # whose templates are not ours to run
            Prompter(VetConfig(file.path, tables.inference, tables.vet))
    except RobaError as error:
        yield Problem(file.path, "vet", str(error))
    if file.is_in_a_checkout or os.stat(file.path).st_mode & _READABLE_BY_OTHERS:
        for key in literal_secrets(tables):
            message, hint = f"others can read `{key}`", f"name a variable in `{key}_env`"
            yield Problem(file.path, "literal-secret", message, "warning", hint)


def shown_tables(file: ConfigFile) -> dict[str, Any]:
    """Return the tables for display. Their types mask a secret, and refuse a misspelt key."""
    return tables_in(file.data, file.path).model_dump(mode="json", exclude_unset=True)


def route_rows(file: ConfigFile, environ: Mapping[str, str]) -> list[tuple[str, ...]]:
    """Return a table row for each place that vet can send code to, with its key."""
    return [("", *route) for route in routes_in(tables_in(file.data, file.path), environ)]


def with_vet_tables(schema: dict[str, Any]) -> dict[str, Any]:
    """Add the schemas of `[vet]` and `[inference]` to the JSON Schema of roba.toml."""
    own = VetTables.model_json_schema(ref_template="#/definitions/{model}")
    properties = dict(schema["properties"])
    for key, table in own["properties"].items():
        # Draft 7 ignores whatever stands beside a `$ref`.
        shape = own["$defs"].pop(table["$ref"].split("/")[-1]) if "$ref" in table else table
        properties[key] = shape | properties[key]
    return schema | {"properties": properties, "definitions": own["$defs"]}
