"""Chooses the code to show beside a diff, within a budget: callers and callees, then files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile, zip_longest
from typing import NamedTuple

from roba.vet.change import kinds
from roba.vet.change.diff import FileDiff
from roba.vet.change.selection import Change
from roba.vet.config.options import Options
from roba.vet.context.focus import Focus
from roba.vet.context.references import Reference, References
from roba.vet.context.related import rank_of
from roba.vet.lines import lines_of, size_of

_AMPLE_BYTES = 32_000
_LINES_ROUND_A_CALL, _FUNCTION_LINES, _CALLEE_START = 2, 80, 20
_CALLS_A_NAME, _MENTIONS_A_NAME = 100, 10
_HEADING_BYTES = 80
_ELLIPSIS = "..."


class ContextBudget(NamedTuple):
    """How many bytes of surrounding code a prompt may have."""

    most: int
    """The hard limit, which only the lines that call changed code may reach."""
    ample: int
    """The lower limit for everything else."""

    @classmethod
    def of(cls, options: Options) -> "ContextBudget":
        most = min(options.context_bytes, options.max_prompt_bytes // 5)
        return cls(most, min(most, _AMPLE_BYTES) if options.max_file_ctx_bytes is None else most)

    def quartered(self) -> "ContextBudget":
        return ContextBudget(self.most // 4, self.ample // 4)


class Excerpt(NamedTuple):
    """The lines of one file that are shown beside a diff."""

    path: str
    text: str
    """With line numbers."""
    is_whole: bool


class CodeContext(NamedTuple):
    """The excerpts for one prompt."""

    excerpts: Sequence[Excerpt] = ()
    unshown_calls: Sequence[tuple[str, int]] = ()
    """Each changed name, with the number of its calls that did not fit."""


class ContextBuilder:
    """Collects lines to show, most useful first, until the budget is spent."""

    def __init__(self, change: Change, diffs: Iterable[FileDiff], room: ContextBudget) -> None:
        """Start with no lines. Those of `diffs` are in the prompt already."""
        self._change, self._room, self._spent = change, room, 0
        self._lines = lru_cache(maxsize=64)(lambda path: lines_of(change.after.text(path) or ""))
        self._shown, self._in_diff = dict[str, set[int]](), defaultdict[str, set[int]](set)
        for file in diffs:
            for hunk in file.hunks:
                self._in_diff[file.path].update(hunk.new_lines)

    def gather(self, focuses: Sequence[Focus], whole: Iterable[str]) -> CodeContext:
        """Add the callers and callees of `focuses`, then the `whole` files, and return it all."""
        if not self._room.most:
            return CodeContext()
        references = References(self._change, focuses)
        uses = references.callers()
        calls = [[site for site in sites if site.is_call] for sites in uses]
        mentions = [[site for site in sites if not site.is_call] for sites in uses]
        callers, others = (
            _interleaved(calls, _CALLS_A_NAME),
            _interleaved(mentions, _MENTIONS_A_NAME),
        )
        in_source, in_tests = _split_off_tests(callers)
        others_in_source, others_in_tests = _split_off_tests(others)
        paths = sorted(whole, key=rank_of)
        self._add_calls(in_source, self._room.most)
        self._add_functions(in_source)
        self._add_callees(references.callees())
        self._add_calls(others_in_source, self._room.ample)
        self._add_calls(in_tests, self._room.most)
        self._add_files([path for path in paths if rank_of(path) == 0])
        self._add_functions(in_tests)
        self._add_calls(others_in_tests, self._room.ample)
        self._add_files(paths)
        unshown = {sites[0].name: sum(not self._has(s) for s in sites) for sites in calls if sites}
        excerpts = map(self._excerpt, sorted(self._shown, key=rank_of))
        return CodeContext(list(excerpts), [each for each in unshown.items() if each[1]])

    def show(self, path: str, numbers: Iterable[int]) -> None:
        """Add these lines ahead of all others, even if the diff has them."""
        self._add(path, numbers, self._room.most, repeats=True)

    def _add_calls(self, sites: list[Reference], limit: int) -> None:
        for site in sites:
            around = range(site.line - _LINES_ROUND_A_CALL, site.line + _LINES_ROUND_A_CALL + 1)
            self._add(site.path, [site.head, *around], limit)

    def _add_callees(self, sites: Iterable[Reference]) -> None:
        for site in takewhile(lambda _: self._spent + _HEADING_BYTES < self._room.ample, sites):
            if not self._add_function(site):
                self._add(site.path, site.function[:_CALLEE_START], self._room.ample)

    def _add_functions(self, sites: list[Reference]) -> None:
        for site in sites:
            self._add_function(site)

    def _add_function(self, site: Reference) -> bool:
        is_short = len(site.function) <= _FUNCTION_LINES
        return is_short and self._add(site.path, site.function, self._room.ample)

    def _add_files(self, paths: list[str]) -> None:
        for path in paths:
            if (
                self._spent < self._room.ample
                and (count := len(self._lines(path))) < self._room.ample
            ):
                self._add(path, range(1, count + 1), self._room.ample, repeats=True)

    def _add(self, path: str, numbers: Iterable[int], limit: int, repeats: bool = False) -> bool:
        """Add all these lines if they fit under `limit`, else none. Return whether they fit."""
        if self._spent >= limit:
            return False
        lines, known = self._lines(path), self._shown.get(path, set())
        new = {n for n in numbers if 0 < n <= len(lines) and n not in known}
        new -= set() if repeats else self._in_diff[path]
        size = sum(size_of(f"{n}\t{lines[n - 1]}") for n in new)
        size += len(_ELLIPSIS) + 1 if known else _HEADING_BYTES + len(path)
        if new and self._spent + size <= limit:
            self._shown[path], self._spent = known | new, self._spent + size
            return True
        return not new

    def _has(self, site: Reference) -> bool:
        return site.line in self._in_diff[site.path] or site.line in self._shown.get(site.path, ())

    def _excerpt(self, path: str) -> Excerpt:
        lines, shown, rows = self._lines(path), self._shown[path], list[str]()
        for number in sorted(shown):
            if rows and number - 1 not in shown:
                rows.append(_ELLIPSIS)
            if lines[number - 1] or not kinds.is_notebook(path):
                rows.append(f"{number}\t{lines[number - 1]}")
        return Excerpt(path, "\n".join(rows), len(shown) == len(lines))


def _interleaved(sites_by_name: list[list[Reference]], most: int) -> list[Reference]:
    """Take up to `most` references of each name in turns, so that none crowds out the rest."""
    turns = zip_longest(*(sites[:most] for sites in sites_by_name))
    return [site for turn in turns for site in turn if site]


def _split_off_tests(sites: list[Reference]) -> tuple[list[Reference], list[Reference]]:
    """Split references into those in source and those in tests."""
    return (
        [site for site in sites if not kinds.is_test(site.path)],
        [site for site in sites if kinds.is_test(site.path)],
    )
