"""`roba cost` beside the real claude's own figure for the same runs."""

import json
import subprocess
from itertools import pairwise

import pytest

from roba.pricing.rates import load_rates
from roba.pricing.tokens import Tokens
from roba.sessions.responses import read_costs
from roba.sessions.store import Log
from tests.support import wires
from tests.support.logs import usage
from tests.support.model import say
from tests.support.sandbox import finish

RATES = load_rates(None)
SPELLINGS = [
    "claude-opus-4.6",
    "anthropic/claude-opus-4.1",
    "claude-sonnet-4-0",
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "claude-haiku-4-5@20251001",
    "Claude-3.5-Sonnet",
]


def step(kind, tokens, **fields):
    return usage(tokens) | {"type": kind} | fields


PLAIN = usage(1100, 130, 17_000, 1900, 700)
SEARCHES = {"server_tool_use": {"web_search_requests": 3}}
DEAR = usage(1100, 130, 120_000, 1900, 700) | SEARCHES | {"speed": "fast", "inference_geo": "us"}
ADVISED = usage(120_000) | {
    "speed": "fast",
    "inference_geo": "us",
    "iterations": [
        step("message", 60_000),
        step("advisor_message", 100_000, model="claude-opus-4-7", output_tokens=8000),
        step("message", 60_000),
    ],
}


def claudes_prices(roba, model, requests):
    """One process answers them all, a turn each."""
    flags = "-p --verbose --input-format=stream-json --output-format=stream-json --tools="
    env = {"DISABLE_COMPACT": 1, "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": 1}
    claude = roba._start(["claude", *flags.split()], env=env, stdin=subprocess.PIPE)

    def exchange(message, awaited):
        claude.stdin.write(json.dumps(message).encode() + b"\n")
        claude.stdin.flush()
        return next(event for event in map(json.loads, claude.stdout) if event["type"] == awaited)

    totals = [0]
    for name, counts in requests:
        choice = {"subtype": "apply_flag_settings", "settings": {"model": name}}
        request = {"type": "control_request", "request_id": "1", "request": choice}
        assert exchange(request, "control_response")["response"].get("error") is None
        model.script(say("done", usage=counts))
        prompt = {"type": "user", "message": {"role": "user", "content": "go"}}
        totals.append(exchange(prompt, "result")["total_cost_usd"])
        assert model.last.model == name
    finish(claude)
    return [after - before for before, after in pairwise(totals)]


def test_every_model_has_claudes_price_on_all_terms(roba, model):
    requests = [(name, counts) for name in RATES.models for counts in (PLAIN, DEAR)]
    requests += [(name, PLAIN) for name in SPELLINGS]
    requests += [("claude-haiku-5-5", usage(tokens)) for tokens in (100_000, 100_001)]
    requests += [(name, ADVISED) for name in ("claude-haiku-5-5", "claude-opus-4-6")]
    theirs = claudes_prices(roba, model, requests)
    # Response by response, since the running total would make up for a rate that is too low.
    ours = [
        sum(k.rate(RATES).price(Tokens(*counts[:-1]), k.terms, counts[-1]) for k, counts in charges)
        for charges in read_costs(Log(roba.logs()[0]), RATES).requests.values()
    ]
    for (name, _), own, claudes in zip(requests, ours, theirs, strict=True):
        assert own == pytest.approx(claudes), name
    cost = roba("cost", "--json").ok.result
    assert (cost["cost_usd"], cost["partial"]) == (pytest.approx(sum(theirs)), False)


def test_compactions_forks_and_a_relay_add_up_to_claudes_figure(roba, model, monkeypatch):
    def run(*arguments):
        done = roba.run(["claude", "-p", "--output-format=json", *arguments]).ok
        return json.loads(done.out)

    monkeypatch.setattr(wires, "new_id", lambda prefix: "relay")
    model.script(say("done", usage=usage(1000, 100) | {"speed": "fast"}))
    first = run("one")
    fork = run("--resume", first["session_id"], "--fork-session", "two")
    fork = run("--resume", fork["session_id"], "/compact")
    original = run("--resume", first["session_id"], "three")
    spent = fork["total_cost_usd"] + original["total_cost_usd"] - first["total_cost_usd"]
    cost = roba("cost", "--json").ok.result
    assert (cost["cost_usd"], cost["partial"]) == (pytest.approx(spent), False)
    assert (cost["messages"], cost["total_tokens"]) == (3, 1100 * len(model.requests))
    shown = roba("show", fork["session_id"], "--json").ok.result
    assert shown["total_cost_usd"] == pytest.approx(fork["total_cost_usd"])
