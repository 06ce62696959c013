"""A pass through `goose run`, which gets roba's tools and no others."""

import contextlib
import json
import os
import shlex
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.claude import wire
from roba.claude.tokens import Tokens, Usage
from roba.claude.wire import Event, table
from roba.errors import AuthError, ConfigError, RobaError, UnavailableError
from roba.process import Child, Deadline, find_program
from roba.vet.runners import mailbox
from roba.vet.runners.desk import Desk, Say
from roba.vet.seats import Seat

_ERROR_START = "Ran into this error:"
_PASSING_ERRORS = ("server error", "rate limit", "network error")
_TOKEN_FIELDS = ("input", "output", "cache_read_input", "cache_write_input")
_GOODBYE_SECONDS = 20


def find_goose(environ: Mapping[str, str]) -> Path:
    if found := find_program(environ.get("ROBA_GOOSE_BIN", "").strip() or "goose", environ):
        return found
    raise ConfigError(
        "goose is not on PATH. Install it, or set ROBA_GOOSE_BIN.",
        see_also=("https://github.com/aaif-goose/goose",),
    )


@contextlib.contextmanager
def goose_chat(desk: Desk, shares_home: bool) -> Iterator[Say]:
    with tempfile.TemporaryDirectory(prefix="roba-vet-") as folder:
        yield _Chat(desk, Path(folder), shares_home).say


class _Chat:
    def __init__(self, desk: Desk, folder: Path, shares_home: bool) -> None:
        self._desk, self._task, self._folder = desk, desk.task, folder
        self._environ = _environment(desk, None if shares_home else folder / "home")
        self._name, self._has_begun = f"roba-{desk.task.seat.role}-{uuid.uuid4()}", False
        self._message_id: object = None
        self._last_text = ""
        self._error: RobaError | None = None
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in desk.tools
        ]
        (folder / "tools.json").write_text(json.dumps(tools), "ascii")

    def say(self, message: str) -> None:
        text = message if self._has_begun else f"{self._task.instructions}\n\n{message}"
        (self._folder / "message.md").write_text(text, "utf-8", errors="replace")
        self._last_text, self._error = "", None
        with Child(self._argv(), self._folder, self._environ) as child:
            child.close_input()
            if not self._follow(child):
                return
        self._has_begun = True
        # Goose exits with 0 after most failures, so its last words decide.
        if _ERROR_START in self._last_text:
            raise _failure(self._last_text.partition(_ERROR_START)[2])
        if self._error or child.status:
            raise self._error or _failure(child.stderr or self._last_text)

    def _follow(self, child: Child) -> bool:
        """False if goose was stopped."""
        lines, output = wire.Lines(), bytearray()
        self._task.meter.responses.append(output)
        silence = Deadline(seconds := self._task.limits.request_seconds)
        goodbye: Deadline | None = None
        for chunk in child.output():
            self._desk.keep(output, chunk)
            for line in lines.feed(chunk):
                self._read(line)
                silence = Deadline(seconds)
            mailbox.answer_all(self._folder, self._desk.call)
            # Goose tells its usage only at the end.
            goodbye = goodbye or (Deadline(_GOODBYE_SECONDS) if self._desk.is_done else None)
            if self._desk.interrupts() or (goodbye and goodbye.passed):
                return False
            if silence.passed:
                raise UnavailableError("goose gave no reply in time; raise --request-timeout")
        return True

    def _argv(self) -> list[str]:
        seat, module = self._task.seat, f"{__package__}.goose_extension"
        extension = shlex.join([sys.executable, "-m", module, str(self._folder)])
        named = {"--provider": seat.provider, "--model": seat.model}
        return [
            str(find_goose(self._task.environ)),
            *("run", "--quiet", "--no-profile", "--output-format=stream-json"),
            f"--name={self._name}",
            f"--instructions={self._folder / 'message.md'}",
            *(f"{flag}={value}" for flag, value in named.items() if value),
            # A resumed session starts its extension again by itself.
            "--resume" if self._has_begun else f"--with-extension=roba:{extension}",
        ]

    def _read(self, line: bytes) -> None:
        if not (event := wire.decode(line)):
            self._last_text += line.decode(errors="replace")[:500] + " "
        elif event.get("type") == "complete":
            self._count(event)
        elif event.get("type") == "error":
            self._error = self._error or _failure(str(event.get("error")))
        elif table(event, "message").get("role") == "assistant":
            self._assistant(event)

    def _assistant(self, event: Event) -> None:
        if (message_id := table(event, "message").get("id")) != self._message_id:
            self._message_id, self._last_text, self._has_begun = message_id, "", True
            self._task.meter.turns += 1
        self._last_text += wire.text_of(event)
        for part in wire.blocks(event):
            if part.get("type") == "error":
                self._error = _failure(f"{part.get('kind')}: {part.get('message')}")

    def _count(self, totals: Event) -> None:
        """The totals cover the whole session, and their input includes the cache's."""
        used, output, read, written = (int(totals.get(f"{f}_tokens") or 0) for f in _TOKEN_FIELDS)
        tokens = Tokens(max(used - read - written, 0), output, read, written)
        self._task.meter.usage = Usage({self._task.seat.model or "goose": tokens})


def _failure(said: str) -> RobaError:
    problem = f"goose failed: {' '.join(said.split())[:400]}"
    if "authentication" in said.lower() or "API_KEY" in said:
        return AuthError(f"{problem} Check the provider's key.")
    if any(words in said.lower() for words in _PASSING_ERRORS):
        return UnavailableError(problem)
    return RobaError(problem)


def _environment(desk: Desk, home: Path | None) -> dict[str, str]:
    seat, environ = desk.task.seat, dict(desk.task.environ)
    if home:
        home.mkdir()
        environ = {
            name: value
            for name, value in environ.items()
            if not name.startswith(("GOOSE_", "XDG_")) or name in ("GOOSE_PROVIDER", "GOOSE_MODEL")
        }
        fresh = dict.fromkeys(("HOME", "GOOSE_PATH_ROOT"), os.fspath(home))
        environ |= fresh | {"GOOSE_DISABLE_KEYRING": "1"}
    environ |= {
        "CONTEXT_FILE_NAMES": "[]",
        "GOOSE_AUTO_COMPACT_THRESHOLD": "0",  # a summary of the diff is not the diff
        "GOOSE_DISABLE_SESSION_NAMING": "true",
        "GOOSE_MAX_TOKENS": str(seat.max_output_tokens),
        "GOOSE_MODE": "auto",
        "GOOSE_TELEMETRY_OFF": "1",
    }
    if seat.effort:
        environ["GOOSE_THINKING_EFFORT"] = seat.effort
    return _directed(seat, environ) if seat.access.url else environ


def _directed(seat: Seat, environ: dict[str, str]) -> dict[str, str]:
    """Nothing that was meant for the provider's usual endpoint goes to the seat's."""
    prefix, url = f"{seat.provider}_".upper(), seat.access.url or ""
    kept = {name: value for name, value in environ.items() if not name.startswith(prefix)}
    own = {"HOST": url.removesuffix("/v1"), "API_KEY": seat.access.key or "none"}
    if seat.provider == "openai":
        own |= {"HOST": url, "BASE_PATH": environ.get("OPENAI_BASE_PATH", "chat/completions")}
        if own["BASE_PATH"].startswith("v1/"):
            own["HOST"] = url.removesuffix("/v1")
    return kept | {prefix + name: value for name, value in own.items()}
