"""Classification of providers' errors by their wording, since they share no status codes."""

import re
from typing import Literal

from roba.errors import RobaError, UnusableError
from roba.vet.runners.task import TooLongError

FinishReason = Literal["whole", "output_cap", "context_full", "refused", "broken"]


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_TOO_LONG = _any_of(
    r"(prompt|input|request|messages?|entity|payload)[ _]((is|are|was) )?too[ _](long|large|big)",
    r"string too long",
    r"context.?(length|window|size|limit)",
    r"(max(imum)?|range of|configured)( allowed)? (prompt|input|sequence|model) (length|limit)",
    r"(input|prompt) (token count|tokens? exceed|length.{0,12} exceed|exceeds)",
    r"reduce the (length|size) of",
    r"exceeds the maximum number of tokens|more than max tokens allowed|max_new_tokens` must be",
)
# A rate limit may be worded like this too.
_TOO_MANY_TOKENS = _any_of(r"too many (input )?tokens|(?<!output )token limit")
_THROTTLED = _any_of(r"rate.?limit|throttl|per (min|hour|day)|\b(wait|quota|429)\b")
_CAP_FIELD = _any_of(r"max(imum)?.?(completion|output|new)?.?tokens")
_BOUND = _any_of(r"too (large|big|high)|at most|maximum|range|less than|greater than|exceed|<=")
_OUTPUT = _any_of(r"completion|output", _CAP_FIELD.pattern)
_REQUESTED = _any_of(r"requested (?:about |a total of )?(\d{3,9}) tokens")
_NO_CREDIT = _any_of(
    r"insufficient.?(quota|credit|balance|funds)|credit balance|credits?.?exhausted",
    r"billing.?(error|hard.limit|not.active)|payment required|budget.?(has been )?exceeded",
    r"key limit exceeded|specified API usage limit|spending limit",
)
_MODERATED = _any_of(r"moderation|flagged|content.?(filter|policy|management)|guardrail")
_FINISH_REASONS: dict[FinishReason, re.Pattern[str]] = {
    "context_full": _any_of(r"context|model_length"),
    "output_cap": _any_of(r"length|max_|token_limit"),
    "refused": _any_of(r"filter|refus|safety|recitation|sensitive|guardrail|block|prohibit|spii"),
    "broken": _any_of(r"error|fail|abort|cancel|insufficient|time_?out|deadline|in_progress"),
}
_TOP_UP = "Add credit to the account"
SMALLEST_CAP = 1024


def classify_finish_reason(reason: str | None) -> FinishReason:
    """Map a server's finish reason to one of ours. An unknown reason counts as a whole reply."""
    if not reason:
        return "broken"
    return next(
        (ending for ending, words in _FINISH_REASONS.items() if words.search(reason)), "whole"
    )


def known_error(problem: str, said: str, cap: int) -> RobaError | None:
    """Return `problem` as a specific error if the provider's message `said` has a known cause.

    `cap` is the limit on output tokens that the request had.
    """
    problem = problem.rstrip(".")
    if _NO_CREDIT.search(said):
        return no_credit(problem)
    if _MODERATED.search(said):
        return UnusableError(f"the provider refused to answer: {problem}")
    if cap_that_may_fit(said, cap) is not None:
        return UnusableError(f"{problem}. Lower --max-output-tokens.")
    if _is_too_long(said):
        return TooLongError.with_detail(problem)
    return None


def no_credit(problem: str) -> RobaError:
    """Return the error for an account that has run out of credit."""
    return UnusableError(problem if problem.endswith(_TOP_UP) else f"{problem}. {_TOP_UP}.")


def cap_that_may_fit(said: str, cap: int) -> int | None:
    """Return a lower output limit to retry with, if the error blames `cap`; else None."""
    said = said.replace(",", "")
    counts = set(map(int, re.findall(r"(?<![\w.-])\d{3,9}\b", said))) - {400, 422}
    if _is_too_long(said):
        fits = cap // 2 >= SMALLEST_CAP and _is_mostly_output(said, counts, cap)
        return cap // 2 if fits else None
    if not (_CAP_FIELD.search(said) and _BOUND.search(said)) or _THROTTLED.search(said):
        return None
    lower = [count for count in counts if SMALLEST_CAP <= count < cap]
    return max(lower, default=cap // 2)


def _is_mostly_output(said: str, counts: set[int], cap: int) -> bool:
    """Return whether the output limit, more than the prompt, overflowed the context window."""
    if (total := _REQUESTED.search(said)) and cap < int(total[1]) < 2 * cap:
        return True
    if not (counts and _OUTPUT.search(said)):
        return False
    return max(counts) <= cap or (cap in counts and min(counts) < cap)


def _is_too_long(said: str) -> bool:
    return bool(
        _TOO_LONG.search(said) or (_TOO_MANY_TOKENS.search(said) and not _THROTTLED.search(said))
    )
