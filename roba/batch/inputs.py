"""What a batch runs over: lines, JSON objects, the rows of a table, and files."""

import codecs
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from roba.batch import tables
from roba.errors import UsageError
from roba.system.files import MIB
from roba.text import listing, one_line

LINE_LIMIT = 10 * MIB
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_OBJECT_START = re.compile(r'\{\s*"')
_JSON_DOCUMENT = re.compile(r'[\[{]$|\[\s*\{\s*("|$)|\[\s*".*",$')
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_UTF8 = "it is not UTF-8; save the file as UTF-8 text"


class FailedRun(NamedTuple):
    """What an input's last failure left behind, for its next run to go on with."""

    session_id: str | None = None
    """Set if the run was interrupted, and so can be resumed."""
    base: str | None = None
    worktree: str | None = None


class Input(NamedTuple):
    """One line, JSON object or file to run the task on. `key` names it in the results."""

    key: str
    item: str
    fields: Mapping[str, str] = {}
    is_file: bool = False
    problem: str = ""
    """Why it cannot be run. It fails by itself, and the batch goes on."""
    failed_run: FailedRun = FailedRun()

    @property
    def variables(self) -> dict[str, str]:
        return {"item": self.item, **self.fields, "key": self.key}


def digest(key: str) -> bytes:
    """Return the SHA-256 of a text, which may hold a file name's undecodable bytes."""
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def of_text(text: str, is_file: bool = False) -> Input:
    return Input(text, text, is_file=is_file, problem="" if text.strip() else "it is empty")


def of_fields(fields: Mapping[str, Any], line: str) -> Input:
    """Make an input of a JSON object, whose text is `line`. A null field counts as missing."""
    texts = {
        str(name): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in fields.items()
        if value is not None
    }
    if "key" in fields and (type(fields["key"]) not in (str, int) or not texts["key"].strip()):
        return Input(line, line, problem="its `key` must be some text or a whole number")
    return Input(texts.get("key", line), line, texts)


def of_value(value: str | os.PathLike[str] | Mapping[str, Any]) -> Input:
    """Make an input of a value that was passed to `roba.ask_many`."""
    if isinstance(value, str | os.PathLike):
        return of_text(os.fspath(value), is_file=not isinstance(value, str))
    if not isinstance(value, Mapping):
        return Input(str(value), "", problem="it must be a string, a path or a mapping")
    line = json.dumps(dict(value), ensure_ascii=False, default=str)
    return of_fields(json.loads(line), line)


def read_file(
    path: Path | None, names: Collection[str] = (), warn: Callable[[str], None] = lambda _: None
) -> Iterator[Input]:
    """Yield the inputs of a file, or of stdin if `path` is None: one for each line or row.

    `names` are the variables that the prompt needs. A file is a table if it is named like one, if
    it is a spreadsheet's "Unicode text", or if it begins with a header that has one of the names.
    """
    name, suffix = str(path or "stdin"), path.suffix.lower() if path else ""
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
    try:
        with open(path or 0, "rb", closefd=bool(path)) as file:
            is_utf16 = file.peek(2).startswith(_UTF16_MARKS)
            text = io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8", "surrogateescape")
            lines = _checked_lines(text, name)
            head = list(islice(lines, tables.HEAD_LINES))
            if suffix in _TABLE_SUFFIXES or (is_utf16 and head and "\t" in head[0]):
                header = tables.find_header(head, names, name)
            else:
                _require_no_json_document(head, name)
                header = None if suffix in _JSON_SUFFIXES else tables.named_header(head, names)
                if not header:
                    yield from _of_lines(chain(head, lines), name, suffix in _JSON_SUFFIXES)
            if header and header.skipped:
                above = listing([f"`{one_line(row, 40)}`" for row in header.skipped])
                warn(f"the header of {name} is line {header.line}; left out {above} above it")
            if header:
                yield from _of_rows(chain(head, lines), header, names, name)
    except OSError as cause:
        raise UsageError(f"cannot read {name}: {cause.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{name} is not valid UTF-16; save it as UTF-8 text") from None


def _checked_lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    """Yield the lines without a BOM, and refuse one that is binary or too long."""
    for number, line in enumerate(iter(lambda: text.readline(LINE_LIMIT + 1), ""), 1):
        if "\0" in line:
            raise UsageError(
                f"line {number} of {name} is binary or not UTF-8; save it as UTF-8 text, "
                "or a workbook as CSV"
            )
        if len(line) > LINE_LIMIT:
            raise UsageError(
                f"line {number} of {name} is longer than the limit of {LINE_LIMIT // MIB} MiB; "
                "put that text in a file, and list the file"
            )
        yield line.lstrip("\ufeff") or "\n"  # `cat` leaves a BOM between files too


def _require_no_json_document(head: Sequence[str], name: str) -> None:
    """Refuse a file that is one JSON list, or a JSON object of several lines."""
    filled = [line.strip() for line in head if line.strip()]
    is_list = len(filled) == 1 and isinstance(_parsed(filled[0]), list)
    if is_list or (filled and _JSON_DOCUMENT.match(filled[0])):
        raise UsageError(
            f"{name} is a JSON document, but each input must be one line; "
            "pipe it through `jq -cr '.[]'` if it is a list, or else `jq -c .`"
        )


def _of_lines(lines: Iterable[str], name: str, is_json: bool) -> Iterator[Input]:
    for number, line in enumerate(lines, 1):
        if line := line.strip():
            yield _located(_of_line(line, is_json), number, name)


def _of_rows(
    lines: Iterable[str], header: tables.Header, names: Collection[str], name: str
) -> Iterator[Input]:
    for number, fields, problem in tables.read_rows(lines, header, names, name):
        line = json.dumps(fields, ensure_ascii=False)
        problem = _NOT_UTF8 if _UNDECODED.search(line) else problem
        given = Input(line, line, problem=problem) if problem else of_fields(fields, line)
        yield _located(given, number, name)


def _located(given: Input, number: int, name: str) -> Input:
    """Return the input with its line number added to its problem, if it has one."""
    return given._replace(problem=given.problem and f"line {number} of {name}: {given.problem}")


def _of_line(line: str, is_json: bool) -> Input:
    if _UNDECODED.search(line):
        return Input(line, line, problem=_NOT_UTF8)
    if not (is_json or _OBJECT_START.match(line)):
        return of_text(line)
    if isinstance(value := _parsed(line), dict):
        return of_fields(value, line)
    reason = str(value) if isinstance(value, Exception) else 'write it as {"item": ...}'
    return Input(line, line, problem=f"it is no JSON object ({reason.replace('line 1 ', '')})")


def _parsed(line: str) -> object:
    """Return the line's JSON value, or the error that parsing it gave."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as cause:
        return cause
