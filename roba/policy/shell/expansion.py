"""Expand a word as the shell may: braces, `~`, loop variables and globs."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice, product
from pathlib import Path

from roba.policy.shell.line import Line
from roba.policy.shell.program import UnknownError
from roba.policy.shell.words import Piece, Word

MATCH_LIMIT = 10_000
_VARIANT_LIMIT = 1000
# These match glob patterns, in which a backslash escapes the next character.
_BRACES = re.compile(r"((?:[^\\{]|\\.|\{[^,{}\\]*\})*+)\{((?:[^\\{}]|\\[^,])*+)\}(.*)", re.DOTALL)
_WILD = re.compile(r"(?:[^\\*?\[]|\\.)*+[*?\[]", re.DOTALL)


def expand(line: Line, word: Word, folder: Path, offset: int) -> list[Word]:
    """Return every word that `word` may become in `folder`, at a byte offset in the line.

    A word that is only one possibility is marked dynamic. Raises UnknownError or RefusedError.
    """
    if not word.pieces:
        return [word]
    if word.pieces == (Piece("<()", quoted=True, is_variable=True),):
        return [Word("/dev/stdin")]
    choices = [_choices(line, word, piece, folder, offset) for piece in word.pieces]
    patterns = list(islice(map("".join, product(*choices)), _VARIANT_LIMIT + 1))
    words = [
        each
        for pattern in patterns
        for variant in _without_braces(pattern)
        for each in _matches(line, _with_home(variant, line.policy.home), folder, offset)
    ]
    if len(patterns) > _VARIANT_LIMIT:
        raise UnknownError(f"`{word.text[:40]}` has over {_VARIANT_LIMIT:,} values")
    return [each._replace(dynamic=True) for each in words] if len(patterns) > 1 else words


def _choices(line: Line, word: Word, piece: Piece, folder: Path, offset: int) -> list[str]:
    """Return the glob patterns that one piece of a word may become."""
    if not piece.is_variable:
        return [_quoted(piece.text) if piece.quoted else piece.text]
    values = _values(line, piece.text, folder, offset)
    splits = not piece.quoted and any(re.search(r"[\s\[\\]", value) for value in values)
    # To zsh, `$f:h` and `$f[1]` are parts of the value.
    if not values or splits or not all(values) or re.search(r"\$\w+(:[a-zA-Z&]|\[)", word.text):
        raise UnknownError(f"cannot tell what `{word.text[:40]}` will be")
    if piece.quoted:
        return list(map(_quoted, values))
    # Bash expands globs in an unquoted value, and a loop's own glob is among the values.
    return [re.sub(r"[^*?]+", lambda text: _quoted(text[0]), value) for value in values]


def _values(line: Line, name: str, folder: Path, offset: int) -> list[str]:
    """Return the values that a variable may have, or an empty list if they are unknown."""
    if known := {"HOME": line.policy.home, "PWD": folder}.get(name):
        return [str(known)]
    loops = [loop for loop in line.script.loops if loop.name == name]
    if not any(loop.start <= offset < loop.end for loop in loops):
        return []
    listed = (word for loop in loops for word in loop.words)
    return [each.text for word in listed for each in expand(line, word, folder, -1)]


def _without_braces(pattern: str) -> list[str]:
    """Expand the `{a,b}` groups in a pattern."""
    done: list[str] = []
    waiting = [pattern]
    while waiting:
        pattern = waiting.pop()
        if (match := _BRACES.fullmatch(pattern)) and "," in match[2]:
            waiting += [match[1] + choice + match[3] for choice in reversed(match[2].split(","))]
        elif not pattern or re.search(r"\{.*(,|\.\.).*\}", re.sub(r"\\.", "_", pattern)):
            raise UnknownError("cannot tell what its braces will give")
        else:
            done.append(pattern)
        if len(done) > _VARIANT_LIMIT:
            raise UnknownError(f"its braces give over {_VARIANT_LIMIT:,} words")
    return done


def _with_home(pattern: str, home: Path) -> str:
    if pattern == "~" or pattern.startswith("~/"):
        return _quoted(str(home)) + pattern[1:]
    if re.match("~|=[^=]", pattern):
        raise UnknownError(f"cannot tell what `{pattern[:40]}` will be")
    return pattern


def _matches(line: Line, pattern: str, folder: Path, offset: int) -> list[Word]:
    """Return all that a glob may match, and the glob itself, which stays if nothing matches."""
    literal = _unquoted(pattern)
    if not (wild := _WILD.match(pattern)):
        return [Word(literal)]
    line.require_stable_files(offset)
    line.require_readable(folder / _unquoted(wild[0][: wild[0].rfind("/") + 1]))
    # Shells and locales differ on what brackets match, so take all from there to be `*`.
    wide = re.sub(r"\\.|\[[^/]*", lambda found: found[0] if found[0][0] == "\\" else "*", pattern)
    wide = re.sub(r"\*{3,}", "**", wide)
    if any(fnmatchcase(name, _unquoted(part)) for name in line.made_names for part in _wild(wide)):
        raise UnknownError(f"`{literal[:40]}` may match a file that this line makes")
    names = list(islice(_search(wide, folder), MATCH_LIMIT + 1))
    if len(names) > MATCH_LIMIT:
        raise UnknownError(f"`{literal[:40]}` matches over {MATCH_LIMIT:,} files")
    for name in names:
        line.require_readable(folder / name)
    return [Word(name, dynamic=bool(names)) for name in dict.fromkeys((literal, *names))]


def _wild(pattern: str) -> list[str]:
    """Return the parts of a path pattern that hold a wildcard."""
    return [part for part in pattern.split("/") if _WILD.match(part)]


def _search(pattern: str, folder: Path) -> Iterator[str]:
    """Yield the files that a glob matches in any shell.

    Bash reads `**` as `*`, and zsh as any depth. An older bash lets `.*` match `..`.
    """
    from wcmatch import glob

    for depth in (0, glob.GLOBSTAR) if "**" in pattern else (0,):
        yield from glob.iglob(pattern, root_dir=folder, flags=depth | glob.SCANDOTDIR)


def _quoted(text: str) -> str:
    return re.sub(r"[*?\[\]{},~=\\]", r"\\\g<0>", text)


def _unquoted(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)
