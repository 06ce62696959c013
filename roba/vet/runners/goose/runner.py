"""Runs a pass through `goose run`, which gets roba's tools and no others."""

import contextlib
import json
import math
import os
import re
import shlex
import site
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from roba.claude import wire
from roba.claude.wire import Event
from roba.errors import AuthError, ConfigError, RobaError, UnavailableError
from roba.pricing.tokens import Tokens, Usage
from roba.system import http
from roba.system.json_data import dict_at
from roba.system.process import Child, Deadline, find_program
from roba.system.scratch import scratch_folder
from roba.vet.runners import provider_errors
from roba.vet.runners.goose import mailbox
from roba.vet.runners.task import TooLongError
from roba.vet.runners.tool_host import Chat, ToolHost

_ERROR_START = "Ran into this error:"
_TRANSIENT_ERRORS = ("server error", "rate limit", "network error")
_IDLE_NOTICES = ("thinkingMessage", "inlineMessage", "progressMessage")
_TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_write_input_tokens",
)
_EXIT_SECONDS = 20
_NO_TIMEOUT_SECONDS = 10**6


def find_goose(environ: Mapping[str, str]) -> Path:
    """Return the path of the goose program, or raise a ConfigError."""
    if found := find_program(environ.get("ROBA_GOOSE_BIN", "").strip() or "goose", environ):
        return found
    raise ConfigError(
        "goose is not on PATH. Install it, or set ROBA_GOOSE_BIN.",
        see_also=("https://github.com/aaif-goose/goose",),
    )


@contextlib.contextmanager
def goose_chat(host: ToolHost, shares_home: bool) -> Iterator[Chat]:
    """Yield a chat with goose, in a fresh home folder unless `shares_home`."""
    with scratch_folder(host.task.environ) as folder:
        yield Chat(_GooseChat(host, folder, shares_home).say)


class _GooseChat:
    """One goose session. Each message starts a `goose run` that resumes it."""

    def __init__(self, host: ToolHost, folder: Path, shares_home: bool) -> None:
        self._host, self._task, self._folder = host, host.task, folder
        self._environ = _environment(host, None if shares_home else folder / "home")
        self._name, self._has_begun = "", False
        self._unanswered = host.task.instructions
        self._message_id: object = None
        self._is_replying = self._is_over = False
        self._last_text = ""
        self._error: RobaError | None = None
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in host.tools
        ]
        (folder / "tools.json").write_text(json.dumps(tools), "ascii")
        # Goose splits a command by rules of its own, which not every path survives.
        command = [sys.executable, "-m", f"{__package__}.extension", str(folder)]
        (folder / "tools.sh").write_bytes(os.fsencode(f"exec {shlex.join(command)}"))

    def say(self, message: str) -> None:
        """Run goose with a message until it exits or is interrupted."""
        if not self._has_begun:  # a goose that was stopped this early may have saved nothing
            self._name = f"roba-{self._task.seat.role}-{uuid.uuid4()}"
            message = self._unanswered = f"{self._unanswered}\n\n{message}"
        (self._folder / "message.md").write_text(message, "utf-8", errors="replace")
        self._last_text, self._error, self._is_replying = "", None, False
        with Child(self._argv(), self._folder, self._environ) as child:
            child.close_input()
            if not self._follow(child):
                return
        self._has_begun = True
        # Goose exits with 0 after most failures, so look for an error in its last message.
        if _ERROR_START in self._last_text:
            raise self._failure(self._last_text.partition(_ERROR_START)[2])
        if self._error or child.status:
            raise self._error or self._failure(child.stderr or self._last_text)

    def _follow(self, child: Child) -> bool:
        """Read goose's output and answer its tool calls. Return False if it must be stopped."""
        lines, output = wire.Lines(), bytearray()
        self._task.meter.responses.append(output)
        silence = Deadline(seconds := self._task.limits.request_seconds)
        exit_deadline: Deadline | None = None
        calls: list[Path] = []
        for chunk in child.output():
            self._host.keep(output, chunk)
            for line in lines.feed(chunk):
                self._read(line)
                silence = Deadline(seconds)
            # Answer a call one round late, so that the output that preceded it has been read.
            mailbox.answer_all(calls, self._call)
            calls = mailbox.waiting(self._folder)
            # Goose reports its usage only when it exits, so give it time to.
            exit_deadline = exit_deadline or (
                Deadline(_EXIT_SECONDS) if self._host.is_done else None
            )
            if self._is_over or (
                exit_deadline.passed if exit_deadline else self._host.interrupts()
            ):
                return False
            if silence.passed:
                raise UnavailableError("goose gave no reply in time; raise --request-timeout")
            self._task.limits.enforce()
        return True

    def _call(self, name: str, arguments: object) -> tuple[str, bool]:
        self._is_over = self._host.is_done
        return self._host.call(name, arguments)

    def _argv(self) -> list[str]:
        seat = self._task.seat
        named = {"--provider": seat.provider, "--model": seat.model}
        return [
            str(find_goose(self._task.environ)),
            *("run", "--quiet", "--no-profile", "--output-format=stream-json"),
            f"--name={self._name}",
            f"--instructions={self._folder / 'message.md'}",
            *(f"{flag}={value}" for flag, value in named.items() if value),
            # A resumed session starts its extension again by itself.
            "--resume" if self._has_begun else "--with-extension=roba:/bin/sh tools.sh",
        ]

    def _read(self, line: bytes) -> None:
        """Handle one line of goose's output."""
        if not (event := wire.decode(line)):
            self._last_text += line.decode(errors="replace")[:500] + " "
        elif event.get("type") == "complete":
            self._count(event)
        elif event.get("type") == "error":
            self._error = self._error or self._failure(str(event.get("error")))
        elif dict_at(event, "message").get("role") == "assistant":
            self._assistant(event)
        elif dict_at(event, "message"):
            self._is_replying = False

    def _assistant(self, event: Event) -> None:
        """Handle a piece of the model's reply: count the turn, and note any error in it."""
        if not (self._folder / mailbox.READY).exists():
            raise RobaError("goose could not start roba's tools; reinstall roba's `goose` extra")
        message = dict_at(event, "message")
        if message.get("id") != self._message_id:
            # Some servers give each piece of a reply an id of its own.
            self._task.meter.turns += not self._is_replying
            self._message_id, self._last_text = message.get("id"), ""
        self._has_begun = self._is_replying = True
        self._host.was_cut = bool(dict_at(message, "metadata").get("outputTokenLimitReached"))
        self._last_text += wire.text_of(event)
        for part in wire.blocks(event):
            if part.get("type") == "error":
                self._error = self._failure(f"{part.get('kind')}: {part.get('message')}")
            elif part.get("type") == "systemNotification":
                self._notice(str(part.get("notificationType")), str(part.get("msg")))

    def _notice(self, kind: str, words: str) -> None:
        """Handle a system notification. All but progress messages are errors."""
        if "ompacting" in words:  # it would go on with a summary of the diff, which is not the diff
            raise TooLongError.with_detail("goose reached its context limit")
        if kind not in _IDLE_NOTICES:
            self._error = self._failure(f"{kind}: {words}")

    def _count(self, totals: Event) -> None:
        """Set the meter from goose's totals, which cover the session and include cached input."""
        used, output, read, written = wire.counts(totals, _TOKEN_FIELDS)
        tokens = Tokens(max(used - read - written, 0), output, read, written)
        self._task.meter.usage = Usage({self._task.seat.model or "goose": tokens})

    def _failure(self, said: str) -> RobaError:
        """Turn goose's error message into the matching kind of error."""
        problem = f"goose failed: {self._task.seat.access.quoted(said)}"
        if known := provider_errors.known_error(problem, said, self._task.seat.max_output_tokens):
            return known
        is_bad_key = http.kind_of_refusal(400, said) is AuthError
        if is_bad_key or "authentication" in said.lower() or "API_KEY" in said:
            return AuthError(f"{problem}. Check the provider's key.")
        if re.search("No (provider|model) configured", said):
            return ConfigError(
                "goose has no provider or no model; pass --provider and --model, "
                "or --shared-goose-home for your own"
            )
        if any(words in said.lower() for words in _TRANSIENT_ERRORS):
            return UnavailableError(problem)
        return RobaError(problem)


def _environment(host: ToolHost, home: Path | None) -> dict[str, str]:
    """Return goose's environment. With a `home`, none of the user's goose setup applies."""
    seat, environ = host.task.seat, dict(host.task.environ)
    if home:
        home.mkdir()
        environ = {
            name: value
            for name, value in environ.items()
            if not name.startswith(("GOOSE_", "XDG_")) or name in ("GOOSE_PROVIDER", "GOOSE_MODEL")
        }
        fresh = dict.fromkeys(("HOME", "GOOSE_PATH_ROOT"), os.fspath(home))
        # The extension must still find a roba that is installed in the real home.
        environ |= fresh | {"GOOSE_DISABLE_KEYRING": "1", "PYTHONUSERBASE": site.getuserbase()}
    environ |= {
        "CONTEXT_FILE_NAMES": "[]",
        "GOOSE_AUTO_COMPACT_THRESHOLD": "0",  # a summary of the diff is not the diff
        "GOOSE_DISABLE_SESSION_NAMING": "true",
        "GOOSE_MAX_TOKENS": str(seat.max_output_tokens),
        "GOOSE_MODE": "auto",
        "GOOSE_TELEMETRY_OFF": "1",
        "GOOSE_TOOL_PAIR_SUMMARIZATION": "false",
    }
    timeout = str(math.ceil(host.task.limits.request_seconds) or _NO_TIMEOUT_SECONDS)
    environ |= dict.fromkeys(("OPENAI_TIMEOUT", "ANTHROPIC_TIMEOUT"), timeout)
    if seat.effort:
        environ["GOOSE_THINKING_EFFORT"] = seat.effort
    if seat.access.key:
        environ[f"{seat.provider}_API_KEY".upper()] = seat.access.key
    return _with_endpoint(host, environ) if seat.access.url else environ


def _with_endpoint(host: ToolHost, environ: dict[str, str]) -> dict[str, str]:
    """Point goose at the seat's endpoint, and drop the keys meant for the provider's own."""
    seat = host.task.seat
    prefix, url = f"{seat.provider}_".upper(), seat.access.url or ""
    kept = {name: value for name, value in environ.items() if not name.startswith(prefix)}
    own = {
        "HOST": url.removesuffix("/v1"),
        "API_KEY": seat.access.key or "none",
        "CUSTOM_HEADERS": ",".join(f"{name}={value}" for name, value in host.headers.items()),
        "TIMEOUT": environ[prefix + "TIMEOUT"],
        # If these were merely unset, a shared home's config would supply them.
        "ORGANIZATION": "",
        "PROJECT": "",
    }
    if seat.provider == "openai":
        own |= {"HOST": url, "BASE_PATH": environ.get("OPENAI_BASE_PATH", "chat/completions")}
        if own["BASE_PATH"].startswith("v1/"):
            own["HOST"] = url.removesuffix("/v1")
    return kept | {prefix + name: value for name, value in own.items()}
