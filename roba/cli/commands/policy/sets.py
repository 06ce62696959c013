"""`roba policy list`, `show` and `test`."""

from collections.abc import Iterator
from typing import Any

import click

from roba.authoring.expectations import TESTED_TABLES, expectations
from roba.cli.app import App
from roba.cli.args.flags import VerbCommand, completing
from roba.config.merged import set_table
from roba.config.permission_sets import settings_of_set
from roba.config.pool import SETS, ConfigFile, Pool, home_folder, load_pool, tracked_files_below
from roba.config.settings import Settings
from roba.config.source import Layer
from roba.errors import CheckError, UsageError
from roba.output.console import OUT
from roba.policy.policy import build_policy
from roba.policy.risk import runs_any_code
from roba.policy.rules import Rule
from roba.suggest import unknown_name
from roba.text import one_line, printable, table


@click.command("list", cls=VerbCommand, settings=[Settings.json])
@click.pass_obj
def list_(app: App) -> None:
    """List every permission set, the shipped ones too."""
    sets = [_as_json(app, name) for name in app.pool.names(SETS)]
    rows = [
        (each["name"], one_line(each["description"], 70), each["source"]["file"] or "shipped")
        for each in sets
    ]
    app.report(sets, lambda: table([("NAME", "DESCRIPTION", "FROM"), *rows]))


@click.command(cls=VerbCommand, settings=[Settings.json])
@click.argument("name", shell_complete=completing(SETS))
@click.pass_obj
def show(app: App, name: str) -> None:
    """Print a set's rules, each with its source.

    They include those of the sets that it extends.
    """
    if not app.pool.tables(SETS, name):
        raise UsageError(unknown_name("permission set", name, app.pool.names(SETS)))
    app.report(_as_json(app, name), lambda: "\n".join(_lines(app, name)))


def _rules(app: App, name: str) -> dict[str, list[Rule]]:
    """Return a set's rules under `allow`, `ask` and `deny`."""
    policy = build_policy(settings_of_set(app.pool, name), home_folder(app.environ))
    allow = [rule for rule in policy.allow if rule not in policy.ask]
    lists = {"allow": allow, "ask": list(policy.ask), "deny": policy.all_denials}
    return {key: [r for r in rules if r.source.layer != "default"] for key, rules in lists.items()}


def _as_json(app: App, name: str) -> dict[str, Any]:
    written, rules = set_table(app.pool, name), _rules(app, name)

    def described(rule: Rule) -> dict[str, Any]:
        return {"rule": str(rule), "source": rule.source.as_json()}

    def powers(rule: Rule) -> dict[str, bool]:
        return {
            "runs_any_code": runs_any_code(rule),
            "safe_flags_only": rule.source.safe_flags_only,
        }

    return {
        "name": name,
        "description": written.get("description", ""),
        "source": app.pool.tables(SETS, name)[-1].source.as_json(),
        "extends": written.get("extends", []),
        "allow": [described(rule) | powers(rule) for rule in rules["allow"]],
        "ask": list(map(described, rules["ask"])),
        "deny": list(map(described, rules["deny"])),
        "hosts": list(settings_of_set(app.pool, name).allow_host),
    }


def _lines(app: App, name: str) -> Iterator[str]:
    label = set_table(app.pool, name).get("description")
    yield one_line(f"{name}: {label}" if label else name)
    for title, rules in _rules(app, name).items():
        permits = title != "deny"
        for source in dict.fromkeys(rule.source for rule in rules):
            guard = ", with safe flags only," if source.safe_flags_only and permits else ""
            yield app.console.wrapped(printable(f"{title}{guard} from {source}:"), OUT, 4)
            yield table(
                ("", rule, "can run any code" if permits and runs_any_code(rule) else "")
                for rule in rules
                if rule.source == source
            )
    if hosts := settings_of_set(app.pool, name).allow_host:
        yield printable(f"hosts, in the sandbox: {', '.join(hosts)}")


@click.command(cls=VerbCommand, settings=[Settings.json, Settings.plain])
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=completing(SETS))
@click.pass_obj
def test(app: App, names: tuple[str, ...]) -> int:
    """Run the tests of sets and profiles. Exit 3 if one fails.

    It judges their `must_allow`, `must_ask` and `must_deny` calls, and starts none. Without a
    NAME, it takes all that the config files define, here and in every roba.toml that git tracks
    below.
    """
    results = [
        each
        for layer, pool in _tables(app, names)
        for each in expectations(layer, pool, app.environ)
    ]
    failed = [each for each in results if not each.passed]
    passed = len(results) - len(failed)
    if app.console.json:
        tests = [each.as_json() for each in results]
        app.console.print_json(
            {"ok": not failed, "passed": passed, "failed": len(failed), "tests": tests}
        )
    elif results:
        for each in failed:
            line = printable(f"{each.source.file or 'shipped'}: failed: {each}")
            app.console.print(app.console.wrapped(line, OUT), "red")
        app.console.print(f"{passed} passed, {len(failed)} failed")
    else:
        app.console.note("there is no test; list calls in a set's `must_allow` and `must_deny`")
    return CheckError.exit_code if failed else 0


def _tables(app: App, names: tuple[str, ...]) -> Iterator[tuple[Layer, Pool]]:
    """Yield each table to test, with the pool of files that it belongs to."""
    below = [
        (table, pool)
        for path in tracked_files_below(app.cwd, app.environ)
        for pool in [load_pool(path.parent, app.environ)]
        for table in _tested_tables(pool.files[-1])
        if table.source.file == path
    ]
    if not names:
        yield from ((table, app.pool) for file in app.pool.files for table in _tested_tables(file))
        yield from below
    for name in names:
        found = [(t, app.pool) for kind in TESTED_TABLES for t in app.pool.tables(kind, name)]
        found += [(table, pool) for table, pool in below if _name(table) == name]
        if not found:
            known = {each for kind in TESTED_TABLES for each in app.pool.names(kind)}
            known.update(_name(table) for table, _ in below)
            raise UsageError(unknown_name("set or profile", name, known))
        yield from found


def _tested_tables(file: ConfigFile) -> list[Layer]:
    return [table for kind in TESTED_TABLES for table in file.all_tables(kind)]


def _name(table: Layer) -> str:
    return table.source.layer.partition(".")[2]
