"""What a run has spent so far, which claude tells only at its end."""

from functools import cache

from roba.claude.wire import Event, counts
from roba.pricing.rates import load_rates
from roba.pricing.tokens import Tokens, Usage

_FIELDS = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
_rates = cache(load_rates)


class Meter:
    """It can read low, since an event may come before its response's last token."""

    def __init__(self) -> None:
        self._responses: dict[str, Usage] = {}

    def add(self, message: Event) -> None:
        tokens = Tokens(*counts(message.get("usage"), _FIELDS))
        self._responses[str(message.get("id"))] = Usage({str(message.get("model")): tokens})

    @property
    def cost_usd(self) -> float | None:
        return _rates(None).cost(Usage.sum(self._responses.values())).usd
