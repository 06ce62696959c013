"""What the user lets confined commands have, and which setting says so."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.settings import Settings
from roba.config.source import DEFAULT, Source
from roba.policy import tools
from roba.policy.hosts import parse_host
from roba.policy.policy import Policy
from roba.system.files import real


class Grants(NamedTuple):
    source: Source
    """What turned the sandbox on."""
    writes_folders: Source | None
    """What makes the working folders writable, if anything does."""
    write: Sequence[tuple[Path, Source]]
    read: Sequence[tuple[Path, Source]]
    env: Sequence[tuple[str, Source]]
    hosts: Sequence[tuple[str, Source]]

    def as_json(self) -> dict[str, Any]:
        def listed(field: str, entries: Sequence[tuple[object, Source]]) -> list[dict[str, Any]]:
            return [{field: str(value), "source": source.as_json()} for value, source in entries]

        return {
            "source": self.source.as_json(),
            "writable": self.writes_folders and self.writes_folders.as_json(),
            "write": listed("path", self.write),
            "read": listed("path", self.read),
            "env": listed("name", self.env),
            "hosts": listed("host", self.hosts),
        }

    def rows(self) -> Iterator[tuple[str, object, Source]]:
        """For people: all that commands have, each with its source."""
        if self.writes_folders:
            yield "write", "the working folders", self.writes_folders
        else:
            yield "read", "the working folders", DEFAULT
        for kind, given, entries in (
            ("write", "a private home and /tmp", self.write),
            ("read", "the repository, the system, toolchains on PATH", self.read),
            ("env", "PATH, LANG and other basics", self.env),
            ("network", "its own loopback", self.hosts),
        ):
            yield kind, given, DEFAULT
            yield from ((kind, value, source) for value, source in entries)

    def notice(self) -> str:
        """For the model."""
        folders = ["the working folders"] if self.writes_folders else []
        write, read, env, hosts = (
            [str(value) for value, _ in entries]
            for entries in (self.write, self.read, self.env, self.hosts)
        )
        reach = f"can reach only {', '.join(hosts)}, through an HTTP proxy" if hosts else ""
        lines = [
            "Your shell commands run in a sandbox, with bash. They:",
            f"- can write only in {', '.join([*folders, *write, '$HOME and /tmp'])}. Those two "
            "are private to your commands, start empty and are thrown away after this run.",
            f"- can also read {', '.join(['the working folders', *read])}, the system and the "
            "toolchains on PATH. Nothing else is there.",
            "- cannot change roba.toml, .claude, .mcp.json, or git's config and hooks.",
            f"- {reach or 'have no network'}. Each has a loopback of its own, and a server that "
            "it starts ends with it.",
            f"- get only basic variables{''.join(f', ${name}' for name in env)}.",
            "If the task needs more, do not try to get round the sandbox. Say which flag the user "
            "should add: --writable, --sandbox-write DIR, --sandbox-read PATH, --sandbox-env NAME "
            "or --allow-host HOST[:PORT].",
        ]
        return "\n".join(lines)


def grants_of(settings: Settings, policy: Policy) -> Grants | None:
    """None without a sandbox. Raises for a value that is of no use."""
    if not policy.sandbox:
        return None
    grants = Grants(
        source=policy.sandbox,
        writes_folders=next(sources_of_writing(policy), None),
        write=settings.paths(Settings.sandbox_write),
        read=settings.paths(Settings.sandbox_read),
        env=settings.entries(Settings.sandbox_env),
        hosts=settings.entries(Settings.allow_host),
    )
    for key, source, problem in _problems(grants):
        raise source.error(f"{source.locate(key)}: {problem}")
    return grants


def sources_of_writing(policy: Policy) -> Iterator[Source]:
    for tool in filter(policy.offers, tools.WRITERS):
        if policy.full_auto:
            yield policy.full_auto
        yield from (rule.source for rule in policy.allow_rules_for(tool) if rule.pattern is None)


def _problems(grants: Grants) -> Iterator[tuple[str, Source, str]]:
    for path, source in grants.write:
        if not os.path.isdir(path):
            yield "sandbox_write", source, f"there is no folder {path}"
    for path, source in grants.read:
        if not os.path.exists(path):
            yield "sandbox_read", source, f"there is no file or folder {path}"
        elif real(path).is_relative_to("/proc"):
            yield "sandbox_read", source, f"{path} would show other processes; leave it out"
    for name, source in grants.env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):  # not shown: it may hold a value
            yield "sandbox_env", source, "give the name of a variable alone, as in NPM_TOKEN"
    for host, source in grants.hosts:
        try:
            parse_host(host)
        except ValueError as problem:
            yield "allow_host", source, str(problem)
