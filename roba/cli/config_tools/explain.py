"""Describe the config in words, for `roba config explain`."""

import json
from collections.abc import Iterator, Mapping

from roba.cli.config_tools.lint import risks_in
from roba.config.merged import profile_table, set_table
from roba.config.options import OPTIONS
from roba.config.pool import SETS, ConfigFile
from roba.config.resolve import Config
from roba.errors import ConfigError
from roba.text import one_line, table

Line = tuple[str, str]
"""Text and its style."""


def explanation(config: Config, environ: Mapping[str, str]) -> Iterator[Line]:
    """Yield the lines that describe the files, the settings in effect and the named tables."""
    pool, settings = config.pool, config.settings
    yield "Files, lowest first", "bold"
    for file in pool.files:
        is_untrusted = file.path in config.trust.untrusted_files
        yield f"  {file.path}{' (untrusted; see `roba trust`)' if is_untrusted else ''}", ""
        yield from ((f"    [!] unsafe: {risk}", "yellow") for risk in risks_in(file, pool))
    if not pool.files:
        yield "  None. `roba profile init` writes an annotated one.", ""
    profile = f"the profile `{config.profile.value}`" if config.profile else "no profile"
    yield f"\nA run here, under {profile}", "bold"
    for key, value in settings.as_dict().items():
        shown = one_line(json.dumps(value, ensure_ascii=False), 70)
        yield f"  {key} = {shown}  [{settings.source(OPTIONS[key]).layer}]", ""
        yield f"    {OPTIONS[key].help}", "dim"
    if not settings.as_dict():
        yield "  Nothing is set: the model can read this folder and do nothing else.", ""
    sections = {
        "Profiles (--profile NAME)": {name: _label(config, name) for name in pool.names("profile")},
        "Permission sets (--permissions NAME)": {
            name: set_table(pool, name).get("description", "") for name in pool.names(SETS)
        },
        "Aliases (roba NAME)": {alias.name: alias.description for alias in pool.aliases()},
        "Sessions (--session NAME)": pool.sessions(),
    }
    for title, labels in sections.items():
        if labels:
            yield f"\n{title}", "bold"
            yield table(("", name, one_line(label, 70)) for name, label in labels.items()), ""
    if own := pool.vet_file():
        yield from _reviewer(own, environ)


def _reviewer(file: ConfigFile, environ: Mapping[str, str]) -> Iterator[Line]:
    from roba.cli.config_tools.vet_tables import route_rows

    yield "\nWhere `roba vet` can send code, and with which key", "bold"
    try:
        yield table(route_rows(file, environ)) or "  The file has no profile and no upload.", ""
    except ConfigError as error:
        yield f"  {error}", "yellow"


def _label(config: Config, profile: str) -> str:
    values = profile_table(config.pool, profile)
    return str(values.get("description") or f"sets {', '.join(values) or 'nothing'}")
