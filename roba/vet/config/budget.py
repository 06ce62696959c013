"""The review's budget in tokens and in dollars, and what each pass counts for."""

from collections.abc import Iterable
from typing import NamedTuple

from roba.errors import BudgetError
from roba.pricing.rates import Rate, load_rates
from roba.pricing.tokens import Tokens, Usage
from roba.text import dollars
from roba.vet.config.options import Options
from roba.vet.config.roles import Seat

BYTES_A_TOKEN = 4
_USUAL_CACHE_WEIGHT = 0.1


class CostCapError(BudgetError):
    """The budget in dollars ran out, as opposed to the one in tokens."""


class Expense(NamedTuple):
    """An amount of tokens and of dollars."""

    tokens: float = 0
    usd: float = 0


def total(spends: Iterable[Expense]) -> Expense:
    return Expense(*map(sum, zip(*spends, strict=True)))


class ReviewBudget:
    """Prices usage, and compares it with the review's limits."""

    def __init__(self, options: Options) -> None:
        self.rates = load_rates(options.rates_file and options.rates_file.expanduser())
        self.most = Expense(options.max_total_tokens, options.max_budget_usd)
        """The limits. Zero is no limit."""

    def rate_of(self, model: str) -> Rate | None:
        """Return a model's price. A short name such as `opus` means the latest of its family."""
        prefix = f"claude-{model.lower().partition('[')[0]}-"
        latest = max((name for name in self.rates.models if name.startswith(prefix)), default="")
        return self.rates.of(model) or self.rates.models.get(latest)

    def unpriced_warning(self, seat: Seat) -> str | None:
        """Return a warning if there is a cost cap but this seat's cost cannot be known."""
        if not self.most.usd or seat.protocol == "claude" or self.rate_of(seat.model):
            return None
        return (
            f"--max-budget-usd cannot cap {seat.model or seat.protocol}, whose price is not known; "
            "give it with --rates-file, or use --max-tokens-total"
        )

    def expense_of(self, usage: Usage, reported_usd: float | None = None) -> Expense:
        """Return what usage counts for. A cached token counts in proportion to its price."""
        spend = total(
            self._expense_of_tokens(model, tokens) for model, tokens in list(usage.items())
        )
        return spend._replace(usd=reported_usd or spend.usd)

    def of_prompt(self, model: str, size: int) -> Expense:
        """Estimate the expense of a prompt of `size` bytes."""
        return self._expense_of_tokens(model, Tokens(input=size // BYTES_A_TOKEN))

    def refusal(self, spend: Expense, share: float = 1) -> BudgetError | None:
        """Return an error if `spend` is more than this share of the budget, else None."""
        if 0 < self.most.usd * share < spend.usd:
            return CostCapError(
                f"the budget of {dollars(self.most.usd)} has no room for it; "
                "raise --max-budget-usd, or review less"
            )
        if 0 < self.most.tokens * share < spend.tokens:
            return BudgetError(
                f"the budget of {self.most.tokens} tokens has no room for it; "
                "raise --max-tokens-total, or review less"
            )
        return None

    def _expense_of_tokens(self, model: str, tokens: Tokens) -> Expense:
        rate = self.rate_of(model)
        weight = rate.cache_read / rate.input if rate and rate.input else _USUAL_CACHE_WEIGHT
        counted = tokens.total - tokens.cache_read * (1 - weight)
        return Expense(counted, rate.price(tokens) if rate else 0)
