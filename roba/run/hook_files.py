"""Find the files that git's and claude's hooks run, so that the policy can protect them."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from roba.claude.settings_files import SettingsFile
from roba.config.powers.scripts import is_shell_script, strings_in
from roba.system.files import MIB, real
from roba.system.git import GitError, find_root, git, without_git_variables

_COMMAND_KEYS = ("hooks", "statusLine", "apiKeyHelper", "fileSuggestion")
_LAUNCHER = re.compile(
    r"\.|source|exec|env|command|if|then|else|do|!|\{|timeout|\d+s?|-.*|\w+=.*|run|uv|poetry|npx"
    r"|(.*/)?((ba|z|da|k)?sh|python[\d.]*|node|ruby|perl|php|bun|deno|tsx|ts-node|pwsh|lua)"
    r"|pnpm|yarn|npm|bunx|pipenv|pdm|go|xargs|nohup|nice|time|\{\}"
)
"""A word that may stand before the script in a command."""
_WITH_A_VALUE = ("--with", "--python", "--project", "--directory", "--env-file")
_FOLDER = re.compile(
    r"\$\(\s*(dirname|pwd|git rev-parse)\b[^()]*\)|\$\{?(?!HOME\b)\w+[^/\s\"'}]*\}?"
)
_INSTALLED = re.compile(r"/(node_modules|\.?venv)/")


def git_hook_files(folder: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield the folder that `core.hooksPath` names, and the files that git's config includes."""
    if not (root := find_root(folder)):
        return
    with contextlib.suppress(GitError):  # it fails if no key matches
        keys = r"^core\.hookspath$|^include(if\..*)?\.path$"
        command = ("config", "-z", "--show-origin", "--type=path", "--get-regexp", keys)
        fields = git(root, *command, environ=without_git_variables(environ)).split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = entry.partition("\n")
            if key != "core.hookspath":
                yield (root / origin.removeprefix("file:")).parent / value
            elif (hooks := root / value).name == "_":
                yield hooks.parent  # husky's stubs run the files of their name in the folder above
            else:
                yield hooks


def claude_hook_files(files: Sequence[SettingsFile], cwd: Path, home: Path) -> list[Path]:
    """Return the scripts that the hooks in claude's settings run, and those that these run."""
    found: dict[Path, None] = {}

    def add(text: str, folders: Sequence[Path]) -> None:
        for word in _run_words(text.replace("${HOME}", "~").replace("$HOME", "~")):
            is_placed = word.startswith(("\1/", "./", "~/"))
            for folder in folders:
                path = real(folder / re.sub("^~", str(home), word.replace("\1", ".")))
                is_script = os.path.isfile(path) or (is_placed and folder == folders[0])
                if is_script and path not in found and not _INSTALLED.search(str(path)):
                    found[path] = None
                    if os.path.isfile(path) and is_shell_script(path):
                        with path.open(errors="replace") as script:
                            add(script.read(MIB), [path.parent, *folders])

    for file in files:
        for text in strings_in([file.document.get(key) for key in _COMMAND_KEYS]):
            add(text, [file.source.base or cwd, cwd])
    return [path for path in found if not os.path.isdir(path)]


def _run_words(text: str) -> Iterator[str]:
    """Yield the program or script of each command. A variable in it becomes the character 1."""
    for command in re.split(r"[;&|\n`]|\$\(", _FOLDER.sub("\1", re.sub(r"(?m)^\s*#.*", "", text))):
        with contextlib.suppress(ValueError):
            words = shlex.split(command.strip("() \t").replace("\0", ""))
            pairs = [
                (last, word) for last, word in pairwise(["", *words]) if last not in _WITH_A_VALUE
            ]
            for last, word in [pair for pair in pairs if not _LAUNCHER.fullmatch(pair[1])][:1]:
                yield from _run_words(word) if re.fullmatch("-[a-z]?c", last) else [word]
                if "-m" in words:
                    yield f"{word.replace('.', '/')}.py"
