"""Find what is wrong, or risky, in a config file that parses."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from roba.authoring.expectations import TESTED_TABLES, expectations
from roba.claude.agents import BUILT_IN_AGENTS, find_agent
from roba.cli.args.parser import alias_layer
from roba.cli.config_tools.problem import Problem
from roba.cli.verbs import VERBS
from roba.config.document import VET_KEYS
from roba.config.inheritance import Inheritance, require_defined
from roba.config.kinds import UUID
from roba.config.options import OPTIONS, POSTURE
from roba.config.permission_sets import rule_layers
from roba.config.pool import SETS, Alias, ConfigFile, Pool, home_folder
from roba.config.resolve import (
    active_profile,
    require_no_grant_of_trust,
    require_profile,
    settings_of_run,
)
from roba.config.risks import risks, risks_of_set
from roba.config.settings import Settings
from roba.config.source import COMMAND_LINE, Layer
from roba.errors import ConfigError, RobaError
from roba.policy.policy import build_policy
from roba.prompt.template import Template
from roba.run.plan import lacking_tools
from roba.run.schema import AnswerSchema


def problems_in(file: ConfigFile, pool: Pool, environ: Mapping[str, str]) -> Iterator[Problem]:
    """Yield the lint's findings for a file, which must be in `pool`."""
    yield from _top_level_problems(file)
    if file.has_vet_tables:
        from roba.cli.config_tools.vet_tables import vet_problems

        yield from vet_problems(file)
    for alias in _aliases(file):
        if alias.name in VERBS:
            message = f"the built-in `{alias.name}` hides [alias.{alias.name}]"
            yield Problem(file.path, "builtin-shadow", message, hint="rename the alias")
        yield from _failure(file, "template", partial(Template, alias))
        yield from _failure(file, "alias-flags", partial(_require_sound_flags, alias, pool))
    for layer in layers_of(file):
        alone = Settings([layer], pool.cwd)
        yield from _failure(file, "bad-rule", partial(build_policy, alone, home_folder(environ)))
        yield from _failure(file, "missing-set", partial(_require_known_sets, layer, pool))
        yield from _missing_files(alone)
        if len(named := [key for key in POSTURE if layer.values.get(key)]) > 1:
            message = f"[{layer.source.layer}] sets {' and '.join(named)}; only {named[0]} counts"
            yield Problem(file.path, "posture", message, "warning", "keep one")
        if (schema := alone.path(Settings.json_schema)) and os.path.isfile(schema):
            yield from _failure(file, "schema", partial(AnswerSchema.load, schema))
        yield from _agent_problems(layer, pool, environ)
    for table in (each for kind in TESTED_TABLES for each in file.all_tables(kind)):
        yield from _table_problems(table, file, pool, environ)


def _top_level_problems(file: ConfigFile) -> Iterator[Problem]:
    for key, option in OPTIONS.items():
        if option.top_level_risk and file.data.get(key):
            rule, message = (
                f"top-level-{key.replace('_', '-')}",
                f"`{key}`: {option.top_level_risk}",
            )
            yield Problem(file.path, rule, message, "warning", "move it into a profile")
    for key in VET_KEYS:
        if file.is_in_a_checkout and key in file.data:
            message, hint = f"[{key}] is ignored in a project", "move it to the user file"
            yield Problem(file.path, "user-file-only", message, "warning", hint)
    for name, text in file.data.get("session", {}).items():
        try:
            UUID.parse(text)
        except ValueError:
            yield Problem(file.path, "session-id", f"in [session], `{name}` must be a UUID")


def _table_problems(
    table: Layer, file: ConfigFile, pool: Pool, environ: Mapping[str, str]
) -> Iterator[Problem]:
    """Yield the findings for a permission set or a profile, its failed tests included."""
    kind, _, name = table.source.layer.partition(".")
    unsound = list(_failure(file, "extends", partial(Inheritance(pool, kind).layers, name)))
    if kind == SETS:
        alone = Settings(rule_layers([table]), pool.cwd)
        unsound += _failure(file, "bad-rule", partial(build_policy, alone, home_folder(environ)))
    yield from unsound
    try:
        for each in [] if unsound else expectations(table, pool, environ):
            yield from [] if each.passed else [Problem(file.path, "policy-test", str(each))]
    except RobaError as error:
        yield _problem(file, "policy-test", error)


def risks_in(file: ConfigFile, pool: Pool) -> Iterator[str]:
    """Yield a description of each setting in the file that gives the model risky powers."""
    templates = (Layer(alias.source, {"template": alias.template}) for alias in _aliases(file))
    for layer in (*layers_of(file), *templates):
        place = f"in [{layer.source.layer}], " if "." in layer.source.layer else ""
        is_sandboxed = _is_sandboxed(layer, pool)
        yield from (place + risk for risk in risks(layer.values, is_sandboxed))
        for named in layer.values.get("permissions", ()):
            yield from (place + risk for risk in risks_of_set(pool, named, is_sandboxed))
    for name in file.data.get(SETS, {}):
        yield from risks_of_set(pool, name)


def _is_sandboxed(layer: Layer, pool: Pool) -> bool:
    try:
        return _settings_under(layer, pool).sandbox
    except RobaError:
        return False


def _settings_under(layer: Layer, pool: Pool) -> Settings:
    """Return the settings of a run that uses this top level, profile or alias."""
    if layer.source.is_alias:
        return settings_of_run(pool, [layer.as_settings()])
    kind, _, name = layer.source.layer.partition(".")
    return settings_of_run(
        pool, [Layer(COMMAND_LINE, {"profile": name} if kind == "profile" else {})]
    )


def layers_of(file: ConfigFile) -> Iterator[Layer]:
    """Yield the file's settings layers: its top level, its profiles and its aliases."""
    yield file.top_level()
    yield from map(Layer.as_settings, file.all_tables("profile"))
    for alias in _aliases(file):
        try:
            yield alias_layer(alias)
        except ConfigError:
            continue  # reported as `alias-flags`


def _aliases(file: ConfigFile) -> list[Alias]:
    tables = file.data.get("alias", {}).items()
    return [Alias(name, file.source(f"alias.{name}"), **fields) for name, fields in tables]


def _failure(file: ConfigFile, rule: str, attempt: Callable[[], object]) -> Iterator[Problem]:
    """Call `attempt`, and yield its error as a finding if it raises one."""
    try:
        attempt()
    except RobaError as error:
        yield _problem(file, rule, error)


def _problem(file: ConfigFile, rule: str, error: RobaError) -> Problem:
    return Problem(file.path, rule, str(error).removeprefix(f"{file.path}: "))


def _require_known_sets(layer: Layer, pool: Pool) -> None:
    for name in layer.values.get("permissions", ()):
        require_defined(pool, SETS, name.strip(), layer.source.at("permissions"))


def _require_sound_flags(alias: Alias, pool: Pool) -> None:
    layer = alias_layer(alias)
    require_no_grant_of_trust(layer)
    require_profile(pool, active_profile(pool, [layer]))


def _missing_files(settings: Settings) -> Iterator[Problem]:
    for key, option in OPTIONS.items():
        for path, source in settings.paths(option) if option.names else ():
            if not os.path.exists(path):
                message = f"`{key}` in [{source.layer}] names {path}, which does not exist"
                yield Problem(source.file, "missing-file", message, "warning")


def _agent_problems(layer: Layer, pool: Pool, environ: Mapping[str, str]) -> Iterator[Problem]:
    name, file, table = layer.values.get("agent"), layer.source.file, layer.source.layer
    if not name or name in BUILT_IN_AGENTS or ":" in name:  # a plugin's agent has a colon
        return
    if not (agent := find_agent(name, pool, environ)):
        hint = f"add .claude/agents/{name}.md, or remove `agent`"
        yield Problem(
            file, "missing-agent", f"[{table}] pins the unknown agent `{name}`", hint=hint
        )
        return
    try:
        settings = _settings_under(layer, pool)
        lacking = lacking_tools(agent.names("tools"), build_policy(settings, home_folder(environ)))
    except RobaError:
        return  # reported under another rule
    if lacking and not settings.no_agent_check:
        message = f"[{table}] pins `{name}`, which lists {', '.join(lacking)}; the policy does not"
        hint = "allow the tools, or set no_agent_check"
        yield Problem(file, "agent-tool-mismatch", message, hint=hint)
