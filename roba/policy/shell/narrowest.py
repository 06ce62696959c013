"""Suggest the narrowest sensible rule for a command: `Bash(git status:*)`, not `Bash(git:*)`."""

import os
import re
import shlex

from roba.policy.rules import escaped
from roba.policy.shell.syntax import SimpleCommand
from roba.policy.shell.words import Word

# fmt: off
_TAKE_VERBS = {
    "apt", "apt-get", "aws", "az", "bazel", "bd", "brew", "bun", "bundle", "cargo", "composer",
    "conda", "dart", "deno", "docker", "docker-compose", "dotnet", "flutter", "gcloud", "gh", "git",
    "glab", "go", "gradle", "gradlew", "hatch", "helm", "just", "kubectl", "make", "mix", "mvn",
    "npm", "npx", "bunx", "pdm", "pip", "pip3", "pipenv", "pipx", "pnpm", "podman", "poetry",
    "pre-commit", "rails", "rake", "roba", "ruff", "rustup", "swift", "systemctl", "task",
    "terraform", "uv", "uvx", "yarn",
    "command", "doas", "env", "exec", "nohup", "sudo", "xargs",
}
_TAKE_TWO_VERBS = {"aws", "az", "gcloud", "gh", "glab"}
_VERBS_WITH_VERBS = {
    "compose", "dlx", "exec", "mod", "pip", "remote", "run", "stash", "submodule", "tool",
    "worktree",
}
# fmt: on
_INTERPRETER = re.compile(
    r"(python|pypy|node|ruby|perl|php|lua|tsx|(ba|z|da|k|fi)?sh|source)[\d.]*"
)
_VERB = re.compile(r"[A-Za-z@][\w:@.-]*")


def prefix_rule(command: SimpleCommand) -> str:
    """Return the rule that allows this program and subcommand with any further arguments."""
    words = [*command.assignments, *command.words[: _prefix_length(command.words)]]
    if any(word.dynamic for word in words):
        return "Bash"
    # With no verb or script to narrow it, a prefix would allow them all. `make` needs none.
    program = os.path.basename(command.program)
    needs_more = program != "make" and (program in _TAKE_VERBS or _INTERPRETER.fullmatch(program))
    is_bare = needs_more and len(command.words) == 1
    return f"Bash({escaped(' '.join(map(_quoted, words)))}{'' if is_bare else ':*'})"


def _prefix_length(words: list[Word]) -> int:
    """Return how many leading words name the program and its subcommand or script."""
    program = os.path.basename(words[0].text) if words else ""
    known = next((i for i, word in enumerate(words) if i and word.dynamic), len(words))
    texts = [word.text for word in words[:known]]
    if _INTERPRETER.fullmatch(program):
        return min(known, 3 if texts[1:2] == ["-m"] else 2)
    if program not in _TAKE_VERBS:
        return 1
    length = _end_of_subcommand(texts, 1)
    if program in _TAKE_TWO_VERBS or (length > 1 and texts[length - 1] in _VERBS_WITH_VERBS):
        length = _end_of_subcommand(texts, length)
    if length > 1 and _INTERPRETER.fullmatch(texts[length - 1]):
        length += _prefix_length(words[length - 1 :]) - 1
    return length


def _end_of_subcommand(texts: list[str], start: int) -> int:
    """Return the index after the next subcommand.

    A word after an option may be its value, so it counts only if no other candidate follows.
    """
    found = start
    for index in range(start, len(texts)):
        follows_option = texts[index - 1].startswith("-") and "=" not in texts[index - 1]
        if _VERB.fullmatch(texts[index]):
            if not follows_option:
                return index + 1
            found = index + 1 if found == start else found
        elif not (texts[index].startswith("-") or follows_option):
            break
    return found if found > start else min(start + 1, len(texts))


def _quoted(word: Word) -> str:
    name, equals, value = word.text.partition("=")
    is_assignment = equals and name.isidentifier()
    return f"{name}={shlex.quote(value)}" if is_assignment else shlex.quote(word.text)
