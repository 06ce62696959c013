"""The commands of ordinary work on a project, chosen by the files that it has."""

import json
import shlex
import sys
from typing import NamedTuple


class Tool(NamedTuple):
    install: list[str]
    """What the user has run in the checkout before. It may download."""
    commands: list[str]
    """What the model runs. None needs the network."""


_PYTHON = shlex.quote(sys._base_executable)
_SERVE = """
import http.server, pathlib
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
pathlib.Path("port.txt").write_text(str(server.server_port))
server.handle_request()
"""
_ANY_PROJECT = [
    'folder=$(mktemp -d) && git archive HEAD | tar -xC "$folder" && rm -r "$folder"',
    f"{_PYTHON} -c {shlex.quote(_SERVE)} >/dev/null 2>&1 & sleep 1; test -s port.txt",
    'curl -sSf -m 5 -o /dev/null "http://127.0.0.1:$(cat port.txt)/" && rm port.txt',
    "echo note > note.txt && git add note.txt && git commit -m 'chore: add a note'",
    "echo more >> note.txt && git stash && git stash pop && git checkout note.txt",
    "git branch spare && git log --oneline -3 spare && git branch -d spare",
]


def tools_of(project):
    """Return the tools that the project uses by name, with git's commands last."""
    finders = {
        "uv.lock": ("uv", _uv),
        "poetry.lock": ("poetry", _poetry),
        "package-lock.json": ("npm", _npm),
        "pnpm-lock.yaml": ("pnpm", _pnpm),
        "yarn.lock": ("yarn", _yarn),
        "Cargo.toml": ("cargo", _cargo),
        "go.mod": ("go", _go),
        ".pre-commit-config.yaml": ("pre-commit", _pre_commit),
        ".git": ("git", lambda project: Tool([], _ANY_PROJECT)),
    }
    found = (finder for file, finder in finders.items() if (project / file).exists())
    return {name: describe(project) for name, describe in found}


def _python_commands(run, lock):
    uses = {"pytest": "pytest -q", "ruff": "ruff check .", "mypy": "mypy"}
    locked = lock.read_text()
    return [f"{run} {command}" for name, command in uses.items() if f'name = "{name}"' in locked]


def _uv(project):
    run = _python_commands("uv run --offline --frozen", project / "uv.lock")
    sync = "uv sync --frozen"
    others = ["uv build --offline", "uv tree --offline --frozen", "uv pip list"]
    return Tool([f"{sync} --offline || {sync}"], [f"{sync} --offline", *run, *others])


def _poetry(project):
    run = _python_commands("poetry run", project / "poetry.lock")
    return Tool(["poetry install"], ["poetry install", *run, "poetry build", "poetry check --lock"])


def _scripts(manager, project):
    scripts = json.loads((project / "package.json").read_text()).get("scripts", {})
    usual = ("build", "test", "lint", "format", "typecheck")
    return [f"{manager} run {name}" for name in usual if name in scripts]


def _npm(project):
    others = ["npm ls", "npm pack --dry-run --ignore-scripts", "npm exec --offline -c 'node -v'"]
    commands = ["npm install --offline", *_scripts("npm", project), *others]
    return Tool(["npm ci --prefer-offline --no-audit"], commands)


def _pnpm(project):
    install = "pnpm install --frozen-lockfile"
    commands = [f"{install} --offline", *_scripts("pnpm", project), "pnpm ls", "pnpm exec node -v"]
    return Tool([f"{install} --prefer-offline"], commands)


def _yarn(project):
    install = "yarn install --frozen-lockfile"
    commands = [f"{install} --offline", *_scripts("yarn", project)]
    return Tool([f"{install} --prefer-offline"], commands)


def _cargo(project):
    verbs = ("build", "test", "clippy", "doc --no-deps", "tree")
    return Tool([], [*(f"cargo --offline {verb}" for verb in verbs), "cargo fmt"])


def _go(project):
    verbs = ("mod download", "build ./...", "test ./...", "vet ./...", "fmt ./...", "mod verify")
    return Tool(["go mod download"], [f"go {verb}" for verb in verbs])


def _pre_commit(project):
    return Tool(["pre-commit install --install-hooks"], ["pre-commit run --all-files"])
