"""What the user lets confined commands have, and which setting says so."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roba.config.settings import Settings
from roba.config.source import DEFAULT, Source
from roba.policy import tools
from roba.policy.hosts import parse_host
from roba.policy.policy import Policy
from roba.system.files import real

_ASK_FOR_FLAGS = (
    "If the task needs more, do not try to get round that. Say which flag the user should add: "
)


class ClaudesSandbox(NamedTuple):
    """The limits of claude's own sandbox, which roba applies in its place."""

    hosts: Sequence[str]
    """As claude writes them, such as `*.example.com`."""
    denied_hosts: Sequence[str]
    unreadable: Sequence[Path]
    unwritable: Sequence[Path]
    is_required: bool


class Grants(NamedTuple):
    """The level of a run's confinement, and all that settings add to it."""

    sandbox: Source | None
    """What turned the sandbox on. None at the default level."""
    writes_folders: Source | None
    """What makes the working folders writable, if anything does."""
    write: Sequence[tuple[Path, Source]] = ()
    read: Sequence[tuple[Path, Source]] = ()
    env: Sequence[tuple[str, Source]] = ()
    hosts: Sequence[tuple[str, Source]] = ()
    checks: Sequence[str] = ()
    """The user's own commands. Like a rule, each can name a tool."""
    runs_code: bool = True
    """False if every command only reads. Such a run may go on where no mechanism works."""
    claudes_sandbox: ClaudesSandbox | None = None
    claudes_env: Mapping[str, str] = {}
    """The variables that claude's settings define."""

    def sandbox_json(self) -> dict[str, Any] | None:
        """Return the envelope's `sandbox`, or None at the default level."""

        def listed(field: str, entries: Sequence[tuple[object, Source]]) -> list[dict[str, Any]]:
            return [{field: str(value), "source": source.as_json()} for value, source in entries]

        if not self.sandbox:
            return None
        return {
            "source": self.sandbox.as_json(),
            "writable": self.writes_folders and self.writes_folders.as_json(),
            "write": listed("path", self.write),
            "read": listed("path", self.read),
            "env": listed("name", self.env),
            "hosts": listed("host", self.hosts),
        }

    def rows(self) -> Iterator[tuple[str, object, Source]]:
        """Yield all that commands have, each with its source, for people to read."""
        if self.writes_folders:
            yield "write", "the working folders", self.writes_folders
        else:
            yield "read", "the working folders", DEFAULT
        if self.sandbox:
            given = (
                "a private home and /tmp",
                "the repository, the system, toolchains, downloaded packages",
                "PATH, LANG and other basics",
                "its own loopback",
            )
        else:
            given = (
                "git's data, temporary folders, tools' caches",
                "all but your credentials",
                "all but those named like secrets",
                "what claude's sandbox settings allow" if self.claudes_sandbox else "any host",
            )
        added = (self.write, self.read, self.env, self.hosts)
        kinds = ("write", "read", "env", "network")
        for kind, usual, entries in zip(kinds, given, added, strict=True):
            yield kind, usual, DEFAULT
            yield from ((kind, value, source) for value, source in entries)

    def notice(self) -> str:
        """Return what the model is told of its confinement."""
        write, read, env, hosts = (
            [str(value) for value, _ in entries]
            for entries in (self.write, self.read, self.env, self.hosts)
        )
        folders = ["the working folders"] if self.writes_folders else []
        if not self.sandbox:
            return (
                f"Your shell commands can write only in {', '.join([*folders, *write])}, /tmp and "
                "caches. They get none of the user's credentials, and secrets are masked in their "
                f"output. {_ASK_FOR_FLAGS}--sandbox-write DIR, --sandbox-read PATH or "
                "--sandbox-env NAME."
            )
        reach = f"can reach only {', '.join(hosts)}, through an HTTP proxy" if hosts else ""
        lines = [
            "Your shell commands run in a sandbox, with bash. They:",
            f"- can write only in {', '.join([*folders, *write, '$HOME and /tmp'])}. Those two "
            "are private to your commands, start empty and are thrown away after this run.",
            f"- can also read {', '.join(['the working folders', *read])}, the system, toolchains "
            "and the packages that are already downloaded. Nothing else is there.",
            "- cannot change roba.toml, .claude, .mcp.json, or git's config and hooks.",
            f"- {reach or 'have no network'}. They share a loopback of their own, and a server "
            "that you start in the background lasts until the run ends.",
            f"- get only basic variables{''.join(f', ${name}' for name in env)}.",
            f"{_ASK_FOR_FLAGS}--writable, --sandbox-write DIR, --sandbox-read PATH, "
            "--sandbox-env NAME or --allow-host HOST[:PORT].",
        ]
        return "\n".join(lines)


def runs_commands(settings: Settings, policy: Policy) -> bool:
    """Return whether the run can start anything that there is to confine."""
    return bool(settings.check or settings.commit) or any(map(policy.offers, tools.SHELLS))


def grants_of(settings: Settings, policy: Policy) -> Grants | None:
    """Return the grants of a run, or None if nothing is confined. Raise for a useless value."""
    is_off = policy.full_auto or settings.entries(Settings.sandbox)
    if not policy.sandbox and (is_off or not runs_commands(settings, policy)):
        return None
    grants = Grants(
        sandbox=policy.sandbox,
        writes_folders=next(sources_of_writing(policy), None) if policy.sandbox else DEFAULT,
        write=_present(settings.paths(Settings.sandbox_write)),
        read=_present(settings.paths(Settings.sandbox_read)),
        env=settings.entries(Settings.sandbox_env),
        hosts=settings.entries(Settings.allow_host) if policy.sandbox else (),
        checks=[*settings.check, *(["git commit"] if settings.commit else [])],
    )
    for key, source, problem in _problems(grants):
        raise source.error(f"{source.locate(key)}: {problem}")
    return grants


def sources_of_writing(policy: Policy) -> Iterator[Source]:
    """Yield each setting that lets the model write anywhere in the working folders."""
    for tool in filter(policy.offers, tools.WRITERS):
        if policy.full_auto:
            yield policy.full_auto
        yield from (rule.source for rule in policy.allow_rules_for(tool) if rule.pattern is None)


def _present(paths: Sequence[tuple[Path, Source]]) -> list[tuple[Path, Source]]:
    """Drop the absent paths of config files, which serve other machines too."""
    return [(p, source) for p, source in paths if source.layer == "CLI" or os.path.exists(p)]


def _problems(grants: Grants) -> Iterator[tuple[str, Source, str]]:
    for path, source in grants.write:
        if not os.path.exists(path):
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
