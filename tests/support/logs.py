"""Session logs in bulk, with the records and proportions of those that claude 2.1.358 writes."""

import json
import random
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

from roba.sessions.store import slug_of

MODELS = ("claude-opus-4-8", "claude-sonnet-4-6", "claude-haiku-4-5")
_WORDS = 'def return self value import for in if else "name" (item): usage = [] # the of →'
_START = datetime(2026, 11, 1, tzinfo=UTC)


def line(record):
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n"


def usage(input=0, output=0, cache_read=0, cache_write=0, cache_write_1h=0):
    return {
        "input_tokens": input,
        "cache_creation_input_tokens": cache_write,
        "cache_read_input_tokens": cache_read,
        "output_tokens": output,
        "output_tokens_details": {"thinking_tokens": 0},
        "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
        "service_tier": "standard",
        "cache_creation": {
            "ephemeral_1h_input_tokens": cache_write_1h,
            "ephemeral_5m_input_tokens": cache_write - cache_write_1h,
        },
        "inference_geo": "",
        "iterations": [],
        "speed": "standard",
        "fallback_credit": None,
    }


class SessionLog:
    """Builds one log, a record at a time."""

    def __init__(self, cwd, session_id=None, start=_START, sidechain=False, rng=random):
        self._rng, self._sidechain, self._parent = rng, sidechain, None
        self.cwd, self.id, self.clock = cwd, session_id or self._uuid(), start
        self.lines, self.size = [], 0

    def _uuid(self):
        return str(uuid.UUID(int=self._rng.getrandbits(128), version=4))

    def _stamp(self):
        self.clock += timedelta(seconds=1)
        return self.clock.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _add(self, record):
        self.lines.append(line(record))
        self.size += len(self.lines[-1].encode(errors="backslashreplace"))
        return self

    def note(self, kind, **fields):
        """A record that is outside the conversation."""
        return self._add({"type": kind, **fields, "sessionId": self.id})

    def entry(self, kind, **fields):
        parent, self._parent = self._parent, self._uuid()
        place = {"parentUuid": parent, "isSidechain": self._sidechain}
        place |= {"promptId": self._uuid(), "type": kind} if kind == "user" else {}
        identity = {"type": kind, "uuid": self._parent, "timestamp": self._stamp()}
        origin = {"userType": "external", "entrypoint": "sdk-cli", "cwd": str(self.cwd)}
        session = {"sessionId": self.id, "version": "2.1.358", "gitBranch": "main"}
        return self._add(place | fields | identity | origin | session)

    def enqueue(self, text):
        return self.note(
            "queue-operation", operation="enqueue", timestamp=self._stamp(), content=text
        )

    def prompt(self, text):
        self.enqueue(text).note("queue-operation", operation="dequeue", timestamp=self._stamp())
        return self.entry("user", message={"role": "user", "content": text})

    def response(self, blocks, stop_reason="end_turn", model=MODELS[0], id=None, **tokens):
        """A line for each block, all with the same id and usage."""
        id = id or f"msg_{self._rng.getrandbits(96):024x}"
        for index, block in enumerate(blocks):
            message = {"id": id, "type": "message", "role": "assistant", "model": model}
            message |= {"content": [block], "usage": usage(**tokens), "stop_reason": stop_reason}
            request = {"requestId": f"req_{id[4:]}", "requestedModel": model, "effort": "medium"}
            self.entry("assistant", message=message, apiBlockIndex=index, **request)
        return self

    def answer(self, text, **details):
        return self.response([{"type": "text", "text": text}], **details)

    def tool_result(self, text):
        block = {"tool_use_id": "toolu_1", "type": "tool_result", "content": text}
        read = {"type": "text", "file": {"filePath": "a.py", "content": text}}
        return self.entry("user", message={"role": "user", "content": [block]}, toolUseResult=read)

    def save(self, config_folder, name=None):
        path = config_folder / "projects" / slug_of(self.cwd) / (name or f"{self.id}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        # Half a surrogate pair becomes a JSON escape, as it does in claude's own logs.
        path.write_text("".join(self.lines), "utf-8", errors="backslashreplace")
        return path


class _Corpus:
    def __init__(self, seed):
        self.rng, self.totals = random.Random(seed), Counter()
        lines = (" ".join(self.rng.choices(_WORDS.split(), k=9)) for _ in range(4000))
        self._text = "\n".join(lines)

    def text(self, mean_length):
        start = self.rng.randrange(len(self._text) // 2)
        return self._text[start : start + 1 + int(self.rng.expovariate(1 / mean_length))]

    def turn(self, log, size):
        model = self.rng.choice(MODELS)
        log.prompt(self.text(200))
        for _ in range(self.rng.randint(1, 12)):
            if log.size >= size:
                break
            blocks = [
                {"type": "thinking", "thinking": self.text(300), "signature": "s" * 200},
                {"type": "text", "text": self.text(100)},
                {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "a"}},
            ]
            self._respond(log, blocks[self.rng.randrange(3) :], "tool_use", model)
            log.tool_result(self.text(3000))
        self._respond(log, [{"type": "text", "text": self.text(800)}], "end_turn", model)
        log.note("cost-state", totalCostUSD=0.5, modelUsage={model: {"inputTokens": 1}})

    def _respond(self, log, blocks, stop_reason, model):
        limits = {"input": 50, "output": 2000, "cache_read": 150_000, "cache_write": 5000}
        tokens = {kind: self.rng.randint(1, limit) for kind, limit in limits.items()}
        self.totals.update(tokens, total=sum(tokens.values()), responses=1)
        hourly = tokens["cache_write"] * self.rng.randrange(2)
        log.note("api-request", params={"model": model, "betas": ["claude-code-20250219"] * 45})
        log.response(blocks, stop_reason, model, cache_write_1h=hourly, **tokens)


def write_logs(config_folder, files=400, file_bytes=1_000_000, seed=0):
    """Fills a CLAUDE_CONFIG_DIR, and returns the true totals: each kind of token, `total` and
    `responses`. Of ten files, one is a subagent's and one a fork that repeats earlier responses.
    """
    corpus, earlier = _Corpus(seed), None
    for number in range(files):
        is_subagent, is_fork = number % 10 == 8, number % 10 == 4
        start = _START + timedelta(hours=3 * number)
        cwd = config_folder / f"project-{number // 10 % 8}"
        log = SessionLog(cwd, earlier.id if is_subagent else None, start, is_subagent, corpus.rng)
        log.note("custom-title", customTitle=f"roba: task {number}")
        log.note("api-request-shape", shape={"system": [{"text": corpus.text(14_000)}]})
        if is_fork:
            copied = earlier.lines[2 : len(earlier.lines) // 4]
            log.lines += [each.replace(earlier.id, log.id) for each in copied]
            log.size += len("".join(copied).encode())
        while True:
            corpus.turn(log, file_bytes)
            if log.size >= file_bytes:
                break
        log.save(config_folder, f"{log.id}/subagents/agent-{number}.jsonl" if is_subagent else None)
        earlier = log
    return corpus.totals
