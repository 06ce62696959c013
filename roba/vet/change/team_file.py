"""Parses `.roba/vet.toml`, a team's review rules. It cannot choose a model or an endpoint."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from roba.config.document import parse
from roba.errors import ConfigError
from roba.suggest import is_one_slip_from
from roba.vet.field_types import Name, Table, checked
from roba.vet.result.severity import AnySeverity

TEAM_FILE = ".roba/vet.toml"

_Patterns = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class PathRule(Table):
    paths: _Patterns = []
    """As in `.gitignore`. Without any, the rule is about every file."""
    text: Annotated[str, Field(min_length=1)]

    def is_about(self, paths: list[str]) -> bool:
        """Return whether the rule applies to any of these paths."""
        from pathspec import GitIgnoreSpec

        patterns = GitIgnoreSpec.from_lines(each.removeprefix("./") for each in self.paths)
        return not self.paths or any(map(patterns.match_file, paths))


class TeamFile(Table):
    excludes: _Patterns = []
    max_severity: AnySeverity | None = None
    rule: list[PathRule] = []


def parse_team_file(text: str, origin: str) -> tuple[TeamFile, list[str]]:
    """Parse the file, and return it with the unknown keys, which have no effect.

    A near miss of a known key is an error instead, since it may be meant for `max_severity`.
    """
    ignored: list[str] = []

    def known(table: Any, shape: type[Table], prefix: str = "") -> Any:
        if not isinstance(table, dict):
            return table
        foreign = [key for key in table if not _is_meant_for(key, shape)]
        ignored.extend(prefix + key for key in foreign)
        return {key: value for key, value in table.items() if key not in foreign}

    values = known(parse(text, origin), TeamFile)
    if isinstance(rules := values.get("rule"), list):
        values["rule"] = [known(rule, PathRule, "rule.") for rule in rules]
    elif rules is not None:
        raise ConfigError(f"{origin}: `rule`: start each rule with [[rule]]")
    file = checked(TeamFile, values, lambda path: f"{origin}: `{'.'.join(path)}`", ConfigError)
    try:
        for rule in file.rule:
            rule.is_about([])
    except ValueError as problem:
        raise ConfigError(f"{origin}: `rule.paths`: {problem}") from None
    return file, list(dict.fromkeys(ignored))


def _is_meant_for(key: str, shape: type[Table]) -> bool:
    """Return whether a key is one of the table's, or a misspelling of one."""
    spelt = key.lower().replace("-", "_")
    return any(spelt == name or is_one_slip_from(spelt, name) for name in shape.model_fields)
