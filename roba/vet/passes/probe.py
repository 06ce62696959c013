"""Trying a seat out: which models its provider lists, and whether it can use a tool and submit."""

import secrets
from collections.abc import Mapping

import httpx2 as httpx

from roba.errors import UnavailableError
from roba.vet.config.roles import Seat
from roba.vet.passes.scheduler import Job
from roba.vet.result.finding import ModelOutput
from roba.vet.runners.endpoint import api_url, headers_of, refusal, speaks_messages, transport
from roba.vet.runners.task import Tool


class Echo(ModelOutput):
    word: str


def tool_loop(seat: Seat) -> tuple[Job[Echo], str]:
    """The job, and the word that only a model that read the tool's result can submit."""
    word = secrets.token_hex(4)
    tool = Tool("get_word", "Get the word.", {"type": "object", "properties": {}}, lambda _: word)
    instructions = "This is a test of your tools."
    return Job(seat, instructions, "Call `get_word`, then `submit` the word.", Echo, [tool]), word


def listed_models(seat: Seat, environ: Mapping[str, str]) -> list[str]:
    url = f"{api_url(seat)}/models" + "?limit=1000" * speaks_messages(seat)
    try:
        with httpx.Client(transport=transport(httpx.HTTPTransport, seat, environ)) as client:
            response = client.get(url, headers=headers_of(seat), timeout=20)
        if not response.is_success:
            raise refusal(seat, response.status_code, response.content)
        return sorted(str(model["id"]) for model in response.json()["data"])
    except (httpx.HTTPError, ValueError, LookupError, TypeError, RecursionError) as problem:
        raise UnavailableError(f"{seat.access.url} lists no models: {problem}") from None
