"""Finding claude, and judging its version."""

import os
import re
import subprocess
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from roba.errors import ConfigError, PolicyError

MINIMUM_VERSION = "2.1.248"
HOME_PAGE = "https://github.com/anthropics/claude-code"


def find_claude(environ: Mapping[str, str]) -> Path:
    # A relative entry would run a clone's own `claude`.
    folders = list(filter(os.path.isabs, os.get_exec_path(environ)))
    if named := environ.get("ROBA_CLAUDE_BIN", "").strip():
        if found := _executable(os.path.expanduser(named), ["."] if "/" in named else folders):
            return found.absolute()
        raise ConfigError(f"ROBA_CLAUDE_BIN is {named}, which is no executable; fix or unset it")
    if found := _executable("claude", folders):
        return found
    sdk = find_spec("claude_agent_sdk")
    if sdk and sdk.origin and (bundled := Path(sdk.origin).parent / "_bundled/claude").is_file():
        return bundled
    raise ConfigError(
        "claude is not on PATH. Install Claude Code, reinstall roba with its `claude` extra "
        "(pip install '.[claude]'), or set ROBA_CLAUDE_BIN.",
        see_also=(HOME_PAGE,),
    )


def _executable(name: str, folders: list[str]) -> Path | None:
    """`shutil.which` would bring three compression libraries into every start."""
    paths = (Path(folder, name) for folder in folders)
    return next((path for path in paths if os.access(path, os.X_OK) and path.is_file()), None)


def ask_claude(binary: Path, environ: Mapping[str, str], *arguments: str) -> str:
    """The output of a command that calls no model. Empty if there is none."""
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
    match = re.match(r"\d+\.\d+\.\d+", ask_claude(binary, environ, "--version"))
    return match[0] if match else None


def require_version(version: str | None) -> None:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", text)[:3]]

    if version and numbers(version) < numbers(MINIMUM_VERSION):
        raise PolicyError(
            f"claude {version} cannot enforce a policy; roba needs {MINIMUM_VERSION} or later. "
            "Run `claude update`."
        )
