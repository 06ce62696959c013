"""Finds callers and callees: git finds each name, and the file's outline says how it is used."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from posixpath import commonprefix, dirname
from typing import NamedTuple

from roba.errors import TimeLimitError
from roba.system.git import GitError
from roba.vet.change import kinds
from roba.vet.change.generated import has_generated_name
from roba.vet.change.selection import Change
from roba.vet.context.focus import Focus
from roba.vet.context.function_context import declared_name, may_define
from roba.vet.context.grammars import extension_of, family_of
from roba.vet.context.outline import Outline, outline_of
from roba.vet.lines import lines_of

_MOST_NAMES, _MOST_HITS, _MOST_FILES = 300, 2000, 400
_MOST_NAMESAKES, _FILES_A_CALLEE = 3, 8
_LINES_WITHOUT_GRAMMAR = 30
_LINE_BYTES = 1000
_NAME = re.compile(r"[\w$]+(?:-\w+)*[?!]?")
_EXTENSION = re.compile(r"\.\w+")
_QUALIFIERS = (".", "::", "->")


class Reference(NamedTuple):
    """A place that uses or defines a name."""

    name: str
    path: str
    line: int
    head: int
    """The line with the name of the function that contains it."""
    function: range
    is_call: bool = True


class _Hit(NamedTuple):
    path: str
    line: int
    is_qualified: bool
    has_arguments: bool
    may_define: bool


class References:
    """The uses of the changed names and the definitions of the called ones, from one search."""

    def __init__(self, change: Change, focuses: Sequence[Focus]) -> None:
        self._change, self._parsed = change, set[str]()
        self._outline = lru_cache(maxsize=64)(self._parse)
        self._lines = lru_cache(maxsize=4)(lambda path: lines_of(change.after.text(path) or ""))
        self._changed = _pairs([(focus.path, focus.names) for focus in focuses])
        self._called = _pairs([(focus.path, focus.calls) for focus in focuses])
        self._uses = defaultdict[str, list[_Hit]](list)
        self._declarations = defaultdict[str, list[_Hit]](list)
        for name, hit in self._search():
            if len(self._uses[name]) < _MOST_HITS:
                self._uses[name].append(hit)
            if hit.may_define and len(self._declarations[name]) < _MOST_HITS:
                self._declarations[name].append(hit)

    def callers(self) -> list[list[Reference]]:
        """Return the uses of each changed name, nearest to its definition first."""
        return [list(self._callers(name, home)) for name, home in self._changed]

    def callees(self) -> Iterator[Reference]:
        """Yield the nearest definitions of each called name, unless there are too many."""
        for name, home in self._called:
            files = defaultdict[str, list[int]](list)
            for hit in _nearest_hits(self._declarations[name], name, home):
                if kinds.is_test(home) or not kinds.is_test(hit.path):
                    files[hit.path].append(hit.line)
            nearby = islice(files.items(), _FILES_A_CALLEE)
            found = [site for file in nearby for site in self._definitions(name, *file)]
            nearest = [
                s for s in found if _distance(s.path, home) == _distance(found[0].path, home)
            ]
            yield from nearest if len(nearest) <= _MOST_NAMESAKES else ()

    def _callers(self, name: str, home: str) -> Iterator[Reference]:
        for hit in _nearest_hits(self._uses[name], name, home):
            path, line = hit.path, hit.line
            if not (outline := self._outline(path)):
                if not hit.may_define and (hit.has_arguments or family_of(path) == "shell"):
                    head = _head_above(self._lines(path), line)
                    yield Reference(name, path, line, head, range(head, line + 1))
                continue
            own = [each.line for each in outline.defining(name)]
            is_call = name in outline.calls.get(line, ())
            if line in own or not (is_call or (name, line) in outline.mentions):
                continue
            is_namesake = path != home and not hit.is_qualified and _shadows(outline, path, own)
            functions = [each for each in outline.around(line) if each.is_function]
            head, lines = (
                (functions[-1].line, functions[-1].lines) if functions else (line, range(0))
            )
            yield Reference(name, path, line, head, lines, is_call and not is_namesake)

    def _definitions(self, name: str, path: str, lines: list[int]) -> list[Reference]:
        if outline := self._outline(path):
            return [Reference(name, path, d.line, d.line, d.lines) for d in outline.defining(name)]
        return [Reference(name, path, n, n, range(n, n + _LINES_WITHOUT_GRAMMAR)) for n in lines]

    def _search(self) -> Iterator[tuple[str, _Hit]]:
        """Yield each line that mentions a changed or a called name, by one `git grep`."""
        change = self._change
        pairs = self._changed + self._called
        names, families = {name for name, _ in pairs}, {family_of(home) for _, home in pairs}
        paths = {path for path in change.after.entries if family_of(path) in families}
        paths = {
            p
            for p in paths.difference(change.withheld, change.skip_reasons)
            if not has_generated_name(p)
        }
        if not (endings := set(filter(_EXTENSION.fullmatch, map(extension_of, paths)))):
            return
        either = "|".join(re.sub(r"[$?]", r"[\g<0>]", name) for name in sorted(names))
        matches = change.after.search(["-Ew", "-e", either], [f":(icase)*{e}" for e in endings])
        wanted = re.compile(rf"(?<!\w)(?:{either})(?!\w)")
        # A partial clone may lack files. Context is not worth a failed review.
        with contextlib.suppress(TimeLimitError, GitError):
            for path, number, raw in matches:
                if path not in paths or len(raw) > _LINE_BYTES:
                    continue
                line = raw.decode(errors="replace")
                words = sorted(wanted.finditer(line), key=lambda w: line.startswith("(", w.end()))
                for name, word in {word[0]: word for word in words}.items():  # a call, if any
                    before, after = line[: word.start()], line[word.end() :]
                    looks = before.endswith(_QUALIFIERS), after.startswith("(")
                    yield name, _Hit(path, number, *looks, may_define(before, after))

    def _parse(self, path: str) -> Outline | None:
        if path not in self._parsed and len(self._parsed) >= _MOST_FILES:
            return None
        self._parsed.add(path)
        return outline_of(path, self._change.after.text(path) or "")


def _pairs(names_by_path: list[tuple[str, list[str]]]) -> list[tuple[str, str]]:
    """Return (name, path) pairs up to the limit, taking one name from each file in turn."""
    ranked = [(n, name, path) for path, names in names_by_path for n, name in enumerate(names)]
    ranked.sort(key=lambda each: each[0])
    return [(name, path) for _, name, path in ranked if _NAME.fullmatch(name)][:_MOST_NAMES]


def _shadows(outline: Outline, path: str, lines: list[int]) -> bool:
    """Return whether a bare name in this file means its own definitions, on `lines`."""
    needs_receiver = family_of(path) in ("python", "script")
    return any(len(outline.around(line)) == 1 or not needs_receiver for line in lines)


def _head_above(lines: list[str], line: int) -> int:
    """Return the nearest line above that seems to start a function, else the line itself."""
    above = range(min(line, len(lines)), max(line - _LINES_WITHOUT_GRAMMAR, 0), -1)
    return next((number for number in above if declared_name(lines[number - 1])), line)


def _nearest_hits(hits: list[_Hit], name: str, home: str) -> list[_Hit]:
    """Return the hits that may mean the name in the file `home`: source first, then nearest."""
    family, paths = family_of(home), {hit.path for hit in hits}
    ranks = {p: (kinds.is_test(p), _distance(p, home)) for p in paths if family_of(p) == family}
    hits = [hit for hit in hits if hit.path in ranks]
    if family == "go":  # another package can reach only a name that is exported, and by a dot
        is_exported = name[0].isupper()
        hits = [
            hit
            for hit in hits
            if dirname(hit.path) == dirname(home)
            or (is_exported and (hit.is_qualified or hit.may_define))
        ]
    return sorted(hits, key=lambda hit: ranks[hit.path])


def _distance(path: str, home: str) -> tuple[bool, bool, int]:
    """Return a sort key for how far a path is from `home` in the folder tree."""
    shared = commonprefix([path, home]).count("/")
    return path != home, dirname(path) != dirname(home), -shared
