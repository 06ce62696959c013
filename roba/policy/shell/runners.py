"""Recognize other ways to start a tool of a shipped set: `poetry run pytest` is `pytest`.

This holds for the shipped sets alone, which can run any code anyway. A rule that a user wrote
matches only as it is written.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from roba.policy.file_gate import outside_denial
from roba.policy.rules import Rule
from roba.policy.shell import patterns, table
from roba.policy.shell.line import Line
from roba.policy.shell.program import Program, UnknownError
from roba.policy.shell.syntax import SimpleCommand
from roba.policy.shell.unwrapping import split_wrapper
from roba.policy.shell.words import Word


class _Spelling(NamedTuple):
    """A rewrite: a command's `start` and the `flags` after it are replaced by `means`."""

    start: str
    flags: str = ""
    means: str = ""
    before: str = ".*"
    """What the next word must look like."""


# fmt: off
_SCRIPT = (r"(test|lint|build|type-?check|check|format|fmt|verify|validate|coverage|e2e|compile"
           r"|generate|codegen|bench|dev|start)([:-].*)?")
_UV = ("-q --quiet --frozen --locked --no-sync --offline --dev --all-extras --all-groups "
       "--all-packages --extra= --group= --package= --directory@ --project@")
_PYTHON = [
    _Spelling("uv run", _UV),
    *(_Spelling(f"{tool} run") for tool in ("poetry", "pdm", "pipenv", "hatch", "pixi")),
    _Spelling("python3", means="python"),
    _Spelling("python", "-Bu", "python"),
    _Spelling("python -m"),
]
_NODE = [
    _Spelling("npm", "-s -w= --silent --workspace= --workspaces --if-present --prefix@", "npm"),
    _Spelling("pnpm", "-rws -F= -C@ --recursive --silent --parallel --filter= --dir@", "pnpm"),
    _Spelling("yarn", "-s --silent --cwd@", "yarn"),
    _Spelling("bun", "--bun --silent -F= --filter= --cwd@", "bun"),
    _Spelling("yarn workspace *", means="yarn"),
    *(_Spelling(tool, means=f"{tool} run", before=_SCRIPT) for tool in ("pnpm", "yarn", "bun")),
    *(_Spelling(start, means="npx") for start in ("pnpm exec", "yarn exec", "npm exec")),
    *(_Spelling(start, means="npx") for start in ("pnpm", "yarn", "bun", "bun x")),
    _Spelling("npx", "--no-install", "npx"),
    _Spelling("bunx", "--bun", "npx"),
    _Spelling("npx", before="bun"),
    _Spelling("", means="npx"),
]
_SPELLINGS = {
    "python": _PYTHON,
    "node": _NODE,
    "scripts": [*_PYTHON, *_NODE],
    "rust": [_Spelling("cargo +*", means="cargo"),
             _Spelling("cargo", "-q --quiet --locked --offline --frozen", "cargo")],
    "go": [_Spelling("go", "-C@", "go")],
    "ruby": [_Spelling("bundle exec")],
    "jvm": [_Spelling("./gradlew", means="gradle"), _Spelling("./mvnw", means="mvn")],
    "make": [], "dotnet": [], "elixir": [], "php": [], "swift": [], "dart": [], "cpp": [],
}
_INSTALLED = {
    "python": r"(.*/)?\.?v?env[\w.-]*/bin/", "node": r"(.*/)?node_modules/\.bin/",
    "ruby": r"(\./)?bin/", "php": r"(\./)?vendor/bin/",
}
_INSTALLED["scripts"] = f"{_INSTALLED['python']}|{_INSTALLED['node']}"
"""The folders in which a project installs its tools."""

_RELEASE_TASK = (r"(?!test|lint|check|(build.|--)release)([\w:-]*[:_-])?"
                 r"((un)?install|publish|deploy|release|push|upload)[\w:-]*")
_PROGRAMS = r"git|gh|npm|npx|pnpm|yarn|pip3?|curl|rm|mv|cp|cat|env|sudo|(ba|z)?sh"
_REFUSED_WORDS = {
    **dict.fromkeys(("mise run", "task", "rake", "npx turbo", "npx nx", "deno task", "cmake",
                     "ninja", "gradle", "mvn", "composer run", "zig build", "npm run", "pnpm run",
                     "yarn run"), _RELEASE_TASK),
    "make": rf"{_RELEASE_TASK}|--ev.*|-[a-zA-Z]*E.*|(SHELL|MAKEFLAGS)\W.*",
    "just": rf"{_RELEASE_TASK}|-c.*|--command.*|--shell.*",
    "bun run": f"{_RELEASE_TASK}|{_PROGRAMS}",  # it falls back to any program
    "go run": r".*@.*",
    "mypy": "--install-types",
}
"""Tasks that install or publish, by their usual names, and flags that run another command."""
_PYTHON_INSTALLS = re.compile(r"python (\S*\b(setup|get-pip)\.py|-m ?(twine|pip (?!list|show)))")
_FOLDER_FLAG = re.compile(
    r"(?:-[Cf]|--(?:directory|dir|cwd|prefix|project|manifest-path|file|makefile|justfile)\b=?)(.*)"
)
_SETTING = re.compile(
    r"(PYTHONPATH|DEBUG|VERBOSE|LOG_LEVEL|PORT|DJANGO_SETTINGS_MODULE|(APP|RAILS|RACK|MIX|FLASK)_ENV"
    r"|TEST_\w+|\w+_TESTS?|UPDATE_\w+|INSTA_UPDATE)=(?!.*\.\.)([\w.*][\w./:,*-]*)?"
)
# fmt: on
_STEP_LIMIT = 200


def is_for_runner(rule: Rule) -> bool:
    """Return whether the rule comes from a shipped set of tools that run the project's code."""
    kind, _, name = rule.source.layer.partition(".")
    return kind == "permission_set" and name in _SPELLINGS and rule.source.file is None


def runner_rule(line: Line, command: SimpleCommand) -> Rule | None:
    """Return a shipped set's rule that the command matches in one of its spellings."""
    rules = list(filter(is_for_runner, line.allow_rules))
    if not (rules and command.words and all(map(_is_setting, command.assignments))):
        return None
    for layer in dict.fromkeys(rule.source.layer for rule in rules):
        own = [rule for rule in rules if rule.source.layer == layer]
        found = list(_spellings(line, command._replace(assignments=[]), layer.partition(".")[2]))
        matching = [rule for each in found for rule in patterns.allowing(own, each)]
        if matching and not any(_is_refused(line, each) for each in found):
            return None if _leaves_folders(line, command) else matching[0]
    return None


def _is_setting(word: Word) -> bool:
    """Tell whether an assignment only configures a tool, as `DEBUG=1` does."""
    is_inert = word.text.partition("=")[0] in table.INERT_VARIABLES and word.text.isascii()
    plain = re.fullmatch(r"\w+=\w*", word.text) if is_inert else _SETTING.fullmatch(word.text)
    return bool(plain) and not word.dynamic


def _spellings(line: Line, command: SimpleCommand, name: str) -> Iterator[SimpleCommand]:
    """Yield the command, and each plainer spelling of it in the set `name`."""
    found = [command.words]
    for words in found:
        yield command._replace(words=words)
        plainer = [_respelled(words, spelling) for spelling in _SPELLINGS[name]]
        plainer.append(_without_folder(line, command._replace(words=words), name))
        if len(found) < _STEP_LIMIT:
            found += [each for each in plainer if each and each not in found]


def _respelled(words: list[Word], spelling: _Spelling) -> list[Word]:
    """Return the words with their start replaced by what it means; none if it does not fit."""
    start = spelling.start.split()
    fits = (
        word.text.startswith(part[:-1]) if part.endswith("*") else word.text == part
        for word, part in zip(words, start, strict=False)
    )
    if not all(fits) or (not start and words[0].text == spelling.means):
        return []
    try:
        _, rest = split_wrapper(Program(spelling.flags), words[len(start) :])
    except UnknownError:
        rest = [] if spelling.flags or not spelling.means else words[len(start) :]
    if not (rest and re.fullmatch(spelling.before, rest[0].text, re.DOTALL)):
        return []
    return [*map(Word, spelling.means.split()), *rest]


def _without_folder(line: Line, command: SimpleCommand, name: str) -> list[Word]:
    """Return `.venv/bin/pytest` as `pytest`, and any environment's activation as `.venv`'s."""
    activates = command.program in ("source", ".") and len(command.words) == 2
    path = command.words[1 if activates else 0]
    folder = _INSTALLED.get(name)
    match = re.fullmatch(rf"(?:{folder})(?P<tool>[\w.-]+)", path.text) if folder else None
    if not match or path.pieces or _is_outside(line, command, str(Path(path.text).parent)):
        return []
    if activates:
        return [Word("source"), Word(f".venv/bin/{match['tool']}")]
    return [Word(match["tool"]), *command.words[1:]]


def _is_refused(line: Line, command: SimpleCommand) -> bool:
    """Tell whether a spelling installs, publishes, runs another command or matches a deny rule."""
    texts = [word.text for word in command.words]
    own = texts[: texts.index("--")] if "--" in texts and command.program != "make" else texts
    for count in (1, 2):
        form = _REFUSED_WORDS.get(" ".join(texts[:count]))
        if form and any(re.fullmatch(form, text, re.DOTALL) for text in own[count:]):
            return True
    if _PYTHON_INSTALLS.match(" ".join(texts)):
        return True
    denials = (rule for rule in line.policy.deny if rule.tool == "Bash" and rule.pattern)
    return bool(patterns.allowing(list(denials), command))


def _leaves_folders(line: Line, command: SimpleCommand) -> bool:
    """Return whether a flag such as `-C`, or a script's name, leads out of the working folders."""
    texts = [word.text for word in command.words]
    for text, following in zip(texts, [*texts[1:], ""], strict=False):
        if flag := _FOLDER_FLAG.fullmatch(text):
            named = flag[1] or following
        else:
            named = following if re.search(r"(^|/)(python3?|node|tsx|bun|run)\Z", text) else ""
        if named and (re.match(r'~|"?\$', named) or _is_outside(line, command, named)):
            return True
    return False


def _is_outside(line: Line, command: SimpleCommand, name: str) -> bool:
    try:
        folders = line.folders_at(command.start)
    except UnknownError:
        folders = {line.cwd}

    def is_outside(path: Path) -> bool:
        return bool(outside_denial(line.policy, "Write", path, line.resolve))

    # If the shell is outside already, a rule of the user's let it go there.
    return any(is_outside(folder / name) and not is_outside(folder) for folder in folders)
