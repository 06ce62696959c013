"""The commands that may hide behind another, as `rm` does in `sudo rm` or `sh -c 'rm'`."""

import re
from collections.abc import Iterator

from roba.policy.shell.syntax import Command, Word

_WORD_LIMIT = 256
_ANYTHING = Word("$", dynamic=True)

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source", "."}
_TAKE_SCRIPTS = _SHELLS | {
    "alias", "compgen", "emulate", "eval", "find", "flock", "hash", "mapfile", "parallel",
    "readarray", "script", "ssh", "su", "trap", "watch",
}  # fmt: skip
_WRAPPERS = _TAKE_SCRIPTS | {
    "builtin", "busybox", "chroot", "chrt", "command", "coproc", "doas", "env", "exec", "ionice",
    "nice", "nocorrect", "noglob", "nohup", "repeat", "setsid", "stdbuf", "strace", "sudo",
    "taskset", "time", "timeout", "unshare", "xargs",
}  # fmt: skip
# These evaluate a subscript such as 'a[$(command)]', quoted or not.
_EVALUATORS = {"printf", "test", "read", "let", "declare", "typeset", "local", "unset", "wait"}


def evaluates_arguments(command: Command) -> bool:
    if len(command.words) < 2 or command.words[0].text not in _EVALUATORS:
        return False
    name, *arguments = command.words
    if name.text == "printf" and not (arguments[0].dynamic or arguments[0].text.startswith("-")):
        return False
    return any(word.dynamic or re.match(r"[^\[]*\[[^$`]*[$`]", word.text) for word in arguments)


def readings(words: list[Word]) -> Iterator[list[Word]]:
    """Each command that these words may amount to."""
    for start in _starts(words):
        name, *arguments = words[start:]
        if any(_program(word) in ("xargs", "parallel") for word in words[:start]):
            arguments.append(_ANYTHING)
        program = _ANYTHING if name.dynamic else Word(_program(name))
        yield [name, *arguments]
        yield [program, *arguments]
        for skipped in range(_leading_options(arguments)):  # `git -C . push` is `git push`
            yield [program, *arguments[skipped + 1 :]]


def scripts(words: list[Word]) -> list[str]:
    """The arguments that a wrapper may run as shell code."""
    if not _wraps(words):
        return []
    texts = [word.text for word in words[1:] if not word.dynamic]
    texts += [re.sub(r"^(-S|[\w-]+=)", "", text) for text in texts]
    if any(_program(word) == "eval" for word in words):
        texts.append(" ".join(word.text for word in words[1:]))
    return [text for text in dict.fromkeys(texts) if re.search(r"[^\w./=+,:@%{}*;-]|\w;", text)]


def runs_unseen_script(words: list[Word]) -> bool:
    """Such as a shell that reads its commands from a pipe."""
    if _wraps(words) and len(words) > _WORD_LIMIT:
        return True
    for start in _starts(words):
        name, *arguments = words[start:]
        if _program(name) in _SHELLS and not (start and name.text == "."):
            operands = [word.text for word in arguments if not word.text.startswith(("-", "+"))]
            reads_stdin = any(re.fullmatch(r"-[a-z]*s[a-z]*", word.text) for word in arguments)
            if reads_stdin or not operands or operands[0].startswith(("/dev/", "/proc/")):
                return True
    return False


def _wraps(words: list[Word]) -> bool:
    program = _program(words[0]) if words else ""
    if program == "find":
        return any(word.text.startswith(("-exec", "-ok")) for word in words)
    if program == "command":
        return len(words) > 1 and words[1].text not in ("-v", "-V")
    return program in _WRAPPERS


def _starts(words: list[Word]) -> Iterator[int]:
    """Where a program's name may stand. In `timeout 5 pytest $file`, the variable is no name."""
    program_is_known = False
    for index, word in enumerate(words if _wraps(words) else words[:1]):
        if not (word.dynamic and program_is_known):
            yield index
        is_option = re.match(r"[-\d]|\w+=", word.text) or words[index - 1].text.startswith("-")
        if any(_program(earlier) in _TAKE_SCRIPTS for earlier in words[: index + 1]):
            program_is_known = False
        elif not (is_option or _program(word) in _WRAPPERS):
            program_is_known = True


def _leading_options(arguments: list[Word]) -> int:
    """How many of the first words are options, or may be their values."""
    for index, word in enumerate(arguments[:_WORD_LIMIT]):
        if not (word.text.startswith("-") or (index and arguments[index - 1].text.startswith("-"))):
            return index
    return min(len(arguments), _WORD_LIMIT)


def _program(word: Word) -> str:
    return re.split(r"[/=]", word.text)[-1].casefold()
