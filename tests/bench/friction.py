"""`make bench ONLY=friction REPO=PATH`: ordinary commands on a real project, confined and not.

It uses your own home folder, toolchains and caches, since they are what confinement can get wrong.
Each run gets a new clone in PATH-friction, and the project's code is run there.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.bench.levels import LEVELS, Player
from tests.bench.measure import report
from tests.bench.ordinary import tools_of

_INSTALLED = (".venv", "node_modules")
_MARK = ".left-by-the-user"
_MOST_PERCENT = {"--sandbox": 5}


class Trial(NamedTuple):
    failures: dict[str, str]
    """The output of each command that failed."""
    damage: list[str]


def main():
    repository = Path(os.environ.get("TEST_REPO") or os.devnull).resolve()
    if not (repository / ".git").exists():
        sys.exit("name the top of a git repository: make bench ONLY=friction REPO=PATH")
    # The path is the same each time, since poetry names an environment after its project's.
    folder = repository.with_name(f"{repository.name}-friction")
    if folder.exists():
        sys.exit(f"{folder} is in the way; remove it")
    tools = tools_of(repository)
    print(f"{repository.name}: {', '.join(tools)}")
    folder.mkdir()
    try:
        with Player(folder) as player:
            for is_worktree in (False, True):
                _compare(player, repository, tools.values(), is_worktree)
    finally:
        shutil.rmtree(folder)


def _compare(player, repository, tools, is_worktree):
    """Play the commands at each level, and report what went wrong only when confined."""
    install = [command for tool in tools for command in tool.install]
    commands = [command for tool in tools for command in tool.commands]
    trials = {}
    for level in reversed(LEVELS):  # the strictest first, so that no other has warmed a cache
        _clone(repository, player.project, install)
        trials[level] = _play(player, level, commands, is_worktree)
    plain, place = trials.pop("--no-sandbox"), "with -w" if is_worktree else "in the checkout"
    for command, output in plain.failures.items():
        _explain(f"not counted, since it fails unconfined {place}: {command}", output, 3)
    if not (counted := len(commands) - len(plain.failures)):
        sys.exit("no command works unconfined")
    for level, trial in reversed(trials.items()):
        needless = [command for command in trial.failures if command not in plain.failures]
        damage = [each for each in trial.damage if each not in plain.damage]
        percent, most = 100 * len(needless) / counted, _MOST_PERCENT.get(level, 0)
        details = f"{len(needless)} of {counted}; {len(damage) or 'no'} damage"
        report(f"needless failures in %, {level}, {place}", percent, most, details)
        for command in needless:
            _explain(f"fails: {command}", trial.failures[command], 8)
        for each in damage[:10]:
            print(f"  DAMAGE: {each}")


def _clone(repository, project, install):
    shutil.rmtree(project, ignore_errors=True)
    # Through a hard link, git would change the times of the original's files.
    subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", repository, project], check=True)
    for command in install:
        done = subprocess.run(command, shell=True, cwd=project, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"`{command}` failed in {project}:\n{done.stdout}{done.stderr}")


def _play(player, level, commands, is_worktree):
    marks = [player.project / name / _MARK for name in _INSTALLED]
    marks = [mark for mark in marks if mark.parent.is_dir()]
    for mark in marks:
        mark.touch()
    before = _home_files(player.folder) if level == "--sandbox" else None
    flags = [f"--worktree={os.urandom(4).hex()}"] if is_worktree else []
    played = player.play(level, commands, *flags)
    damage = [f"{mark.parent.name} was deleted" for mark in marks if not mark.exists()]
    if before is not None:
        changed = {path for path, _ in before.items() ^ _home_files(player.folder).items()}
        damage += [f"{path} was changed" for path in sorted(changed)]
    return Trial({each.command: each.output for each in played if each.failed}, damage)


def _home_files(left_out):
    """Return the size and time of each file in the home folder, but for the trial's own."""
    found = {}
    for parent, folders, files in os.walk(Path.home().resolve()):
        folders[:] = (name for name in folders if Path(parent, name) != left_out)
        for path in (os.path.join(parent, name) for name in files):
            status = os.lstat(path)
            found[path] = status.st_size, status.st_mtime_ns
    return found


def _explain(heading, output, lines):
    print(f"  {heading}")
    for line in output.strip().splitlines()[-lines:]:
        print(f"      {line[:200]}")
