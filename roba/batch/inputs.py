"""What a batch runs over: lines, JSON objects and files."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roba.errors import UsageError
from roba.system.files import MIB, matching_files, real

LINE_LIMIT = 10 * MIB
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OBJECT_START = re.compile(r'\{\s*"')
_JSON_DOCUMENT = re.compile(r'[\[{]$|\[\s*\{\s*("|$)')
_UNDECODED = re.compile("[\udc80-\udcff]")


class Interruption(NamedTuple):
    """An input's run that an earlier batch did not finish."""

    session_id: str
    base: str | None


class Input(NamedTuple):
    """One line, JSON object or file to run the task on. `key` names it in the results."""

    key: str
    item: str
    fields: Mapping[str, str] = {}
    is_file: bool = False
    problem: str = ""
    """Why it cannot be run. It fails by itself, and the batch goes on."""
    interruption: Interruption | None = None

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


def read_lines(path: Path | None) -> Iterator[Input]:
    """Yield an input for each line of a file that is not blank. A path of None reads stdin."""
    name, is_json = path or "stdin", bool(path and path.suffix.lower() in _JSON_SUFFIXES)
    try:
        with open(
            path or 0, encoding="utf-8-sig", errors="surrogateescape", closefd=bool(path)
        ) as file:
            for number, raw in enumerate(iter(lambda: file.readline(LINE_LIMIT + 1), ""), 1):
                place = f"line {number} of {name}"
                _require_a_list(raw, number, place)
                if line := raw.lstrip("\ufeff").strip():  # `cat` leaves a BOM between files
                    found = _of_line(line, is_json)
                    yield found._replace(problem=found.problem and f"{place}: {found.problem}")
    except OSError as cause:
        raise UsageError(f"cannot read {name}: {cause.strerror}") from None


def _require_a_list(raw: str, number: int, place: str) -> None:
    """Refuse a line that shows the file to be binary, oversized or a JSON document."""
    if "\0" in raw:
        raise UsageError(f"{place} is binary or not UTF-8; save it as UTF-8 text")
    if len(raw) > LINE_LIMIT:
        raise UsageError(
            f"{place} is longer than the limit of {LINE_LIMIT // MIB} MiB; "
            "put that text in a file, and list the file"
        )
    if number == 1 and _JSON_DOCUMENT.match(raw.strip()):
        raise UsageError(
            f"{place} begins a JSON document, but each input must be one line; "
            "pipe it through `jq -c '.[]'` if it is a list, or else `jq -c .`"
        )


def _of_line(line: str, is_json: bool) -> Input:
    if _UNDECODED.search(line):
        return Input(line, line, problem="it is not UTF-8; save the file as UTF-8 text")
    if not (is_json or _OBJECT_START.match(line)):
        return of_text(line)
    try:
        if isinstance(fields := json.loads(line), dict):
            return of_fields(fields, line)
        reason = 'write it as {"item": ...}'
    except (ValueError, RecursionError) as cause:
        reason = str(cause).replace("line 1 ", "")
    return Input(line, line, problem=f"it is no JSON object ({reason})")


def matching(pattern: str, cwd: Path, results: Path | None) -> Iterator[Input]:
    """Yield an input for each file that an `--each` pattern matches, except the results file."""
    paths = matching_files(pattern, cwd)
    if results:
        paths = [p for p in paths if p.name != results.name or real(p) != real(results)]
    if not paths:
        raise UsageError(f"--each: no file matches {pattern}")
    for path in paths:
        yield of_text(str(path.relative_to(cwd) if path.is_relative_to(cwd) else path), True)
