"""Trying a seat out: which models its provider lists, and whether it can use a tool and submit."""

import json
import secrets
from collections.abc import Mapping

from roba.errors import UnavailableError
from roba.system.http import exchange, within
from roba.vet.config.roles import Seat
from roba.vet.passes.scheduler import Job
from roba.vet.result.finding import ModelOutput, RawClaim
from roba.vet.runners.endpoint import api_url, headers_of, refusal, speaks_messages
from roba.vet.runners.task import Tool
from roba.vet.runners.tool_host import RESPONSE_LIMIT

_LISTING_SECONDS = 20


class Echo(ModelOutput):
    word: str
    # A server that cannot take a review's schema must fail the probe too.
    findings: list[RawClaim] = []
    """Leave this empty."""


def tool_loop(seat: Seat) -> tuple[Job[Echo], str]:
    """The job, and the word that only a model that read the tool's result can submit."""
    word = secrets.token_hex(4)
    tool = Tool("get_word", "Get the word.", {"type": "object", "properties": {}}, lambda _: word)
    instructions = "This is a test of your tools."
    return Job(seat, instructions, "Call `get_word`, then `submit` the word.", Echo, [tool]), word


def listed_models(seat: Seat, environ: Mapping[str, str]) -> list[str]:
    url = api_url(seat) + ("/models?limit=1000" if speaks_messages(seat) else "/models")
    answer = within(
        _LISTING_SECONDS,
        lambda: exchange("GET", url, RESPONSE_LIMIT, headers_of(seat), proxies=environ),
        UnavailableError(f"{seat.access.url} lists no models in {_LISTING_SECONDS} s"),
    )
    if not answer.is_success:
        raise refusal(seat, answer.status, answer.body)
    try:
        return sorted(str(model["id"]) for model in json.loads(answer.body)["data"])
    except (ValueError, LookupError, TypeError, RecursionError) as problem:
        raise UnavailableError(f"{seat.access.url} lists no models: {problem}") from None
