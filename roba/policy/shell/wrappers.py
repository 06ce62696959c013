"""Find the commands that may hide behind another, as `rm` does in `sudo rm` or `sh -c 'rm'`."""

import re
from collections.abc import Callable, Iterator

from roba.policy.shell.syntax import SimpleCommand, UnparsableError
from roba.policy.shell.words import Word

_READING_LIMIT = 1000
_ANYTHING = Word("$", dynamic=True)

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "source", "."}
_TAKE_SCRIPTS = _SHELLS | {
    "alias", "compgen", "emulate", "eval", "find", "flock", "hash", "mapfile", "parallel",
    "readarray", "script", "ssh", "su", "trap", "watch",
}  # fmt: skip
WRAPPERS = _TAKE_SCRIPTS | {
    "builtin", "busybox", "chroot", "chrt", "command", "coproc", "doas", "env", "exec", "ionice",
    "nice", "nocorrect", "noglob", "nohup", "repeat", "setsid", "stdbuf", "strace", "sudo",
    "taskset", "time", "timeout", "unshare", "xargs",
}  # fmt: skip
# These evaluate a subscript such as 'a[$(command)]', quoted or not.
_EVALUATORS = {"[", "printf", "test", "read", "let", "declare", "typeset", "local", "unset", "wait"}


def evaluates_arguments(command: SimpleCommand) -> bool:
    """Tell whether a builtin such as `let` or `printf -v` may run code in its arguments."""
    if len(command.words) < 2 or command.words[0].text not in _EVALUATORS:
        return False
    name, *arguments = command.words
    if name.text == "printf" and not (arguments[0].dynamic or arguments[0].text.startswith("-")):
        return False
    if name.text in ("[", "test") and len(arguments) > 1 and _tests_one_file(arguments):
        return False
    return any(word.dynamic or re.match(r"[^\[]*\[[^$`]*[$`]", word.text) for word in arguments)


def _tests_one_file(arguments: list[Word]) -> bool:
    """Tell whether a test has the form `[ -f "$name" ]`, where the variable is no operator."""
    test, operand, *rest = arguments
    is_one_word = bool(operand.pieces) and all(piece.quoted for piece in operand.pieces)
    is_last = [word.text for word in rest] in ([], ["]"])
    return is_one_word and is_last and bool(re.fullmatch(r"-[defnrswxzL]", test.text))


def readings(words: list[Word], may_begin: Callable[[str], bool]) -> Iterator[list[Word]]:
    """Yield each command that these words may run, if `may_begin` accepts its program's name."""
    for count, reading in enumerate(_readings(words, may_begin)):
        if count > _READING_LIMIT:
            raise UnparsableError(f"it can be read in over {_READING_LIMIT:,} ways")
        yield reading


def _readings(words: list[Word], may_begin: Callable[[str], bool]) -> Iterator[list[Word]]:
    adders = (i for i, word in enumerate(words) if _program(word) in ("xargs", "parallel"))
    first_adder = next(adders, len(words))
    for start in _starts(words):
        name = words[start]
        if not (name.dynamic or may_begin(name.text) or may_begin(_program(name))):
            continue
        arguments = words[start + 1 :] + ([_ANYTHING] if first_adder < start else [])
        program = _ANYTHING if name.dynamic else Word(_program(name))
        yield [name, *arguments]
        yield [program, *arguments]
        for skipped in range(_leading_options(arguments)):  # `git -C . push` is `git push`
            yield [program, *arguments[skipped + 1 :]]


def scripts(words: list[Word]) -> list[str]:
    """Return the arguments that a wrapper may run as shell code."""
    if not _wraps(words):
        return []
    texts = [word.text for word in words[1:] if not word.dynamic]
    texts += [re.sub(r"^(-S|[\w-]+=)", "", text) for text in texts]
    if any(_program(word) == "eval" for word in words):
        texts.append(" ".join(word.text for word in words[1:]))
    return [text for text in dict.fromkeys(texts) if re.search(r"[^\w./=+,:@%{}*;-]|\w;", text)]


def runs_unseen_script(words: list[Word]) -> bool:
    """Tell whether the words start a shell that reads its commands from a pipe or a device."""
    for start in _starts(words):
        if _program(name := words[start]) in _SHELLS and not (start and name.text == "."):
            arguments = words[start + 1 :]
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
    return program in WRAPPERS


def _starts(words: list[Word]) -> Iterator[int]:
    """Yield each index where a program's name may be. In `timeout 5 pytest $f`, `$f` is none."""
    program_is_known = takes_script = False
    for index, word in enumerate(words if _wraps(words) else words[:1]):
        if not (word.dynamic and program_is_known):
            yield index
        is_option = re.match(r"[-\d]|\w+=", word.text) or words[index - 1].text.startswith("-")
        if takes_script := takes_script or _program(word) in _TAKE_SCRIPTS:
            program_is_known = False
        elif not (is_option or _program(word) in WRAPPERS):
            program_is_known = True


def _leading_options(arguments: list[Word]) -> int:
    """Count the leading words that are options, or may be their values."""
    for index, word in enumerate(arguments):
        if not (word.text.startswith("-") or (index and arguments[index - 1].text.startswith("-"))):
            return index
    return len(arguments)


def _program(word: Word) -> str:
    return re.split(r"[/=]", word.text)[-1].casefold()
