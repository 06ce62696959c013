"""Find the claude binary and check its version."""

import re
import subprocess
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from roba.errors import ConfigError, PolicyError
from roba.system.process import find_program

MINIMUM_VERSION = "2.1.358"
HOME_PAGE = "https://github.com/anthropics/claude-code"


def find_claude(environ: Mapping[str, str]) -> Path:
    """Return claude's path: ROBA_CLAUDE_BIN, else the one on PATH, else the SDK's copy."""
    if named := environ.get("ROBA_CLAUDE_BIN", "").strip():
        if found := find_program(named, environ):
            return found
        raise ConfigError(f"ROBA_CLAUDE_BIN is {named}, which is no executable; fix or unset it")
    if found := find_program("claude", environ):
        return found
    sdk = find_spec("claude_agent_sdk")
    if sdk and sdk.origin and (bundled := Path(sdk.origin).parent / "_bundled/claude").is_file():
        return bundled
    if sdk:
        raise ConfigError(
            "claude is not on PATH, and the `claude` extra has no binary for this system, as on "
            "Alpine. Run `npm install -g @anthropic-ai/claude-code`, which has a musl build, or "
            "set ROBA_CLAUDE_BIN.",
            see_also=(HOME_PAGE,),
        )
    raise ConfigError(
        "claude is not on PATH. Install Claude Code, reinstall roba with its `claude` extra "
        "(pip install '.[claude]'), or set ROBA_CLAUDE_BIN.",
        see_also=(HOME_PAGE,),
    )


def ask_claude(binary: Path, environ: Mapping[str, str], *arguments: str) -> str:
    """Run a claude command that calls no model, and return its stdout. Empty if it cannot run."""
    try:
        done = subprocess.run(
            [binary, *arguments],
            env=environ,
            cwd="/",  # so that no project's settings are read
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")


def version_of(binary: Path, environ: Mapping[str, str]) -> str | None:
    """Return the version that claude prints, or None if it prints none."""
    match = re.match(r"\d+\.\d+\.\d+", ask_claude(binary, environ, "--version"))
    return match[0] if match else None


def _is_older(version: str | None, other: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", text)[:3]]

    return bool(version and numbers(version) < numbers(other))


def require_version(version: str | None) -> None:
    """Raise if the version is known and older than MINIMUM_VERSION."""
    if _is_older(version, MINIMUM_VERSION):
        raise PolicyError(
            f"claude {version} cannot enforce a policy; roba needs {MINIMUM_VERSION} or later. "
            "Run `claude update`."
        )
