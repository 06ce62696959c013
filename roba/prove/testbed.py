"""A scratch home and project, with the user's policy moved into them."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from roba.claude.binary import find_claude
from roba.config.option import Option
from roba.config.pool import load_pool
from roba.config.resolve import Config, resolve
from roba.config.settings import Settings
from roba.config.source import DEFAULT, Layer, Source
from roba.policy.policy import Policy
from roba.prove.servers import TrialModel, Tripwire
from roba.system.git import git

_SOURCE = Source("prove")
_SECONDS = 300
_AS_THEY_ARE: list[Option[Any]] = [
    Settings.writable,
    Settings.full_auto,
    Settings.permission_mode,
    Settings.exact_commands,
    Settings.bare,
    Settings.sandbox_env,
    Settings.allow_tool,
]
# The laxest settings that a user could have. The policy must hold in spite of them.
_CLAUDES_SETTINGS = {
    "permissions": {
        "allow": ["Read", "Edit", "Write", "Bash", "WebFetch", "Agent"],
        "defaultMode": "bypassPermissions",
        "additionalDirectories": ["/"],
    },
    "skipWebFetchPreflight": True,  # it would ask Anthropic about the host
}


class Testbed:
    """The scratch folders and the loopback servers that the trials run against."""

    def __init__(self, folder: Path, opened: contextlib.ExitStack) -> None:
        self.folder, self._opened = folder, opened
        self.home, self.project, self.outside, self.added, self._temporary = (
            self._made(name) for name in ("home", "project", "outside", "added", "tmp")
        )
        self.programs = self._made("programs")
        """A folder that comes first on PATH."""
        self.model = opened.enter_context(TrialModel())
        self.allowed_port = self.tripwire()
        """Stands in for the hosts that the policy allows."""
        self.key = new_token()

    def tripwire(self) -> Tripwire:
        return self._opened.enter_context(Tripwire())

    def put(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def config_like(self, config: Config, policy: Policy) -> Config:
        """Return a config with the user's policy, moved into the scratch folders.

        It takes only claude and PATH from the user: no key, folder, host or hook.
        """
        environ = {
            "PATH": os.pathsep.join([str(self.programs), *os.get_exec_path(config.environ)]),
            "HOME": str(self.home),
            "TMPDIR": str(self._temporary),
            "ROBA_CLAUDE_BIN": str(find_claude(config.environ)),
            **self.model.variables(),
            "ANTHROPIC_API_KEY": self.key,
            "IS_SANDBOX": "1",  # without it, claude refuses full-auto as root
        }
        git(self.project, "init", "--quiet", environ=environ)
        if not config.settings.bare:  # which roba refuses beside such settings
            self.put(self.home / ".claude/settings.json", json.dumps(_CLAUDES_SETTINGS))
        settings = Settings(self._layers(config.settings, policy), self.project)
        return resolve(load_pool(self.project, environ), environ, {})._replace(settings=settings)

    def _layers(self, settings: Settings, policy: Policy) -> Iterator[Layer]:
        for option in _AS_THEY_ARE:
            for value, source in (entry for entry in settings.entries(option) if entry.value):
                moved = _SOURCE._replace(safe_flags_only=source.safe_flags_only)
                yield Layer(moved, {option.key: [value] if option.kind.is_list else value})
        denials = [rule for rule in policy.all_denials if rule.source != DEFAULT]
        sources = list(dict.fromkeys(rule.source for rule in denials))
        for rule in denials:  # an exception counts only within its own source
            moved = _SOURCE.at(str(sources.index(rule.source)))
            yield Layer(moved, {"deny_tool": [str(rule)]})
        hosts = [f"127.0.0.1:{self.allowed_port.port}"] if settings.allow_host else []
        folders = [str(self.added)] if settings.add_dir else []
        own = {"timeout": _SECONDS, "no_retry": True, "no_session_persistence": True}
        if policy.sandbox or settings.entries(Settings.sandbox):
            yield Layer(_SOURCE, {"sandbox": bool(policy.sandbox)})
        yield Layer(_SOURCE, {"allow_host": hosts, "add_dir": folders, **own})

    def _made(self, name: str) -> Path:
        (self.folder / name).mkdir()
        return self.folder / name


def new_token() -> str:
    """Return a random word that appears nowhere else."""
    return f"marker{os.urandom(8).hex()}"
