"""Digests of a batch's prompt, policy and inputs, by which a later batch knows what is done.

They hold no path of this machine, so shards that ran elsewhere can be joined.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from roba.batch.inputs import Input, digest
from roba.config.option import Option
from roba.config.settings import Settings
from roba.policy.policy import Policy

_PROMPT_OPTIONS: list[Option[Any]] = [
    *(Settings.prompt, Settings.system_prompt, Settings.append_system_prompt, Settings.agent),
    *(Settings.attach, Settings.git_diff, Settings.git_log, Settings.git_status, Settings.replay),
]
_POLICY_OPTIONS: list[Option[Any]] = [
    *(Settings.deny_tool, Settings.add_dir, Settings.mcp_config, Settings.exact_commands),
    Settings.ask_tool,
    *(Settings.sandbox, Settings.sandbox_read, Settings.sandbox_write, Settings.allow_host),
]


class Digest(NamedTuple):
    """What one result was made from."""

    prompt: str
    policy: str
    input: list[str]
    """The versions of the input that the result stands for: as it was, or as the run left it."""


def prompt_digest(settings: Settings, texts: Iterable[object], files: Iterable[Path]) -> str:
    """Return the digest of what every run is told: `texts`, the prompt's settings and `files`."""
    values = {option.key: value for option in _PROMPT_OPTIONS if (value := settings.value(option))}
    return _of([list(texts), values, list(map(_of_file, files))])


def policy_digest(settings: Settings, policy: Policy) -> str:
    """Return the digest of what a run may do, whichever flags, sets or profile say so."""
    values: dict[str, object] = {
        option.key: sorted(set(value)) if option.kind.is_list else value
        for option in _POLICY_OPTIONS
        if (value := settings.value(option))
    }
    return _of([sorted(set(map(str, policy.allow))), bool(policy.full_auto), policy.mode, values])


def input_digest(given: Input, files: Iterable[Path]) -> str:
    """Return the digest of an input's text or fields, and of the files that it names."""
    return _of([dict(given.fields) or given.item, list(map(_of_file, files))])


def _of(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True)).hex()[:16]


def _of_file(path: Path) -> str | None:
    """Return the digest of a regular file's bytes, or None. Reading a pipe would empty it."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
