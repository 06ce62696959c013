"""A scripted model that keeps a prompt cache, and bills input by the API's documented rules.

- A request is its tools, its system prompt and its messages, in that order, as a list of blocks.
- A mark writes the prefix up to its block, if that has 1,024 tokens, for 5 minutes or an hour.
- A mark reads the longest prefix that was written, at its own block or up to 20 before it.
- An entry can be read only once the response that wrote it has begun. A read renews it.
- A read costs 0.1 of the price, and a write 1.25, or 2 for an hour.
- More than four marks, an hour's mark after a shorter one, or a blank text is a 400.

A token is four bytes of a block's JSON.
"""

import hashlib
import json
import time
from dataclasses import dataclass, replace
from itertools import accumulate

from tests.support.model import Failure, Reply, ScriptedModel

_SECONDS = {"5m": 300, "1h": 3600}
_SMALLEST_ENTRY, _LOOKBACK, _MOST_MARKS = 1024, 20, 4


@dataclass
class Bill:
    """The input tokens of one request."""

    request: object
    whole: int
    read: int
    written: int
    written_for_an_hour: int

    @property
    def billed(self):
        fresh = self.whole - self.read - self.written
        return fresh + 0.1 * self.read + 1.25 * self.written + 0.75 * self.written_for_an_hour


def ratio(bills, prompts=None):
    """Return what `bills` cost, against the full price of `prompts`, or else of themselves."""
    return sum(bill.billed for bill in bills) / sum(bill.whole for bill in prompts or bills)


class BillingModel(ScriptedModel):
    def __init__(self, latency=0):
        """`latency` is the seconds before each response begins."""
        super().__init__()
        self.latency, self.bills, self.refusals = latency, [], []
        self.seconds_skipped = 0
        self._entries = {}

    def answer(self, request):
        blocks = list(_blocks(request.body))
        marks = [(at, ttl) for at, (_, block) in enumerate(blocks) if (ttl := _lifetime(block))]
        if top := _lifetime(request.body):
            marks.append((len(blocks) - 1, top))
        if problem := _problem(blocks, marks):
            self.refusals.append(problem)
            return Failure(400, "invalid_request_error", problem)
        keys, ends = _prefixes(request.model, blocks)
        marks = [(at, ttl) for at, ttl in marks if ends[at] >= _SMALLEST_ENTRY]
        near = {at for mark, _ in marks for at in range(max(0, mark - _LOOKBACK), mark + 1)}
        hit = max((at for at in near if self._renews(keys[at])), default=-1)
        read = ends[hit] if hit >= 0 else 0
        written = [(at, ttl) for at, ttl in marks if at > hit]
        hourly = max((ends[at] - read for at, ttl in written if ttl == "1h"), default=0)
        bill = Bill(request, ends[-1], read, ends[written[-1][0]] - read if written else 0, hourly)
        if not isinstance(reply := super().answer(request), Reply):
            return reply
        self.closed.wait(self.latency)
        self._entries |= {keys[at]: (self._now(), _SECONDS[ttl]) for at, ttl in written}
        self.bills.append(bill)
        usage = {
            "input_tokens": bill.whole - bill.read - bill.written,
            "cache_read_input_tokens": bill.read,
            "cache_creation_input_tokens": bill.written,
        }
        return replace(reply, usage=usage | reply.usage)

    def _now(self):
        return time.monotonic() + self.seconds_skipped

    def _renews(self, key):
        used_at, seconds = self._entries.get(key, (0, None))
        if is_alive := seconds and self._now() < used_at + seconds:
            self._entries[key] = self._now(), seconds
        return is_alive


def _blocks(body):
    """Yield each block, with all else that its entry depends on."""
    yield from (("tool", tool) for tool in body.get("tools", []))
    yield from (("system", block) for block in _listed(body.get("system") or []))
    settings = [body.get(name) for name in ("thinking", "tool_choice", "output_config")]
    for message in body["messages"]:
        yield from (([message["role"], settings], block) for block in _listed(message["content"]))


def _listed(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _lifetime(block):
    return (mark := block.get("cache_control")) and mark.get("ttl", "5m")


def _problem(blocks, marks):
    lifetimes = [ttl for _, ttl in marks]
    if len(marks) > _MOST_MARKS:
        return f"at most {_MOST_MARKS} blocks may have cache_control; found {len(marks)}"
    if lifetimes != sorted(lifetimes):
        return "a cache_control block with ttl='1h' must not come after one with ttl='5m'"
    if any(block.get("type") == "text" and not block["text"].strip() for _, block in blocks):
        return "text content blocks must contain non-whitespace text"
    return None


def _prefixes(model, blocks):
    """Return the hash and the tokens of each prefix."""
    running, keys, sizes = hashlib.sha256(model.encode()), [], []
    for context, block in blocks:
        text = json.dumps({k: v for k, v in sorted(block.items()) if k != "cache_control"})
        running.update(f"{context}{text}".encode())
        keys.append(running.hexdigest())
        sizes.append(len(text) // 4)
    return keys, list(accumulate(sizes))
