"""Check the words of a command line that name no alias, and so must be one prompt."""

import shlex
from typing import Any

from roba.cli.app import App
from roba.cli.verbs import VERBS
from roba.config.option import Option
from roba.config.options import OptionTable
from roba.errors import UsageError
from roba.suggest import did_you_mean, is_one_slip_from

# Below this, too many real words are one slip from a verb, unless they have its very letters.
_SHORTEST_MISTYPED_VERB = 4


def check_taken_aliases(app: App, taken: list[tuple[Option[Any], str]], words: list[str]) -> None:
    """Object if a flag with an optional value took an alias's name as that value.

    Before a lone word, as in `-w review 42`, that is an error, since the word would be the prompt.
    """
    for option, word in taken:
        if app.pool.alias(word):
            problem = (
                f"{option.flag} took `{word}` as its {option.metavar}. To call that alias, put the "
                f"flag last; otherwise write {option.flag}={word}"
            )
            if words and len(words[0].split()) == 1:
                raise UsageError(problem)
            app.console.warn(problem)


def require_one_prompt(app: App, words: list[str], verb: str | None, command: str = "roba") -> None:
    """Raise if the words are a mistyped verb, an unquoted prompt, or a second prompt."""
    names = [*VERBS, *app.pool.names("alias")]
    quoted = shlex.quote(" ".join(words)[:200])
    if verb and len(words) > 1 and len(verb.split()) == 1:
        raise UsageError(
            f"unknown verb `{verb}`.{did_you_mean(verb, names)} "
            f"If this is a prompt, quote it: {command} {quoted}"
        )
    if len(words) > 1:
        raise UsageError(f"the prompt must be one argument; quote it: {command} {quoted}")
    for name in names if verb else ():
        if _is_mistyped(words[0].lower(), name.lower()):
            raise UsageError(
                f"unknown verb `{verb}`. Did you mean `roba {name}`? "
                f"To send it as a prompt: {command} -p {quoted}"
            )
    for option in (OptionTable.prompt, OptionTable.file, OptionTable.editor):
        if words and app.typed.get(option.key) not in (None, False):
            raise UsageError(f"a prompt as an argument conflicts with {option.flag}")


def _is_mistyped(word: str, name: str) -> bool:
    is_telling = len(name) >= _SHORTEST_MISTYPED_VERB or set(word) == set(name)
    return word == name or (is_telling and is_one_slip_from(word, name))
