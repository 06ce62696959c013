"""An answer in the form that was asked for, and its footer."""

from roba.config.settings import Settings
from roba.output import envelope
from roba.output.code_blocks import require_code
from roba.run.answer import Answer
from roba.text import dollars, duration, short_count


def body(answer: Answer, settings: Settings) -> str:
    """Return what goes to stdout: the answer's text, its code blocks or its structured JSON."""
    if settings.code:
        return require_code(answer.text, settings.text(Settings.code), settings.out)
    return envelope.dumps(answer.structured) if settings.json_schema else answer.text


def footer(answer: Answer, settings: Settings, cost_usd: float | None, seconds: float) -> str:
    """Return the line of tokens, cost, time, model and session that follows an answer."""
    usage, tokens = answer.usage, answer.usage.tokens
    model = max(usage, key=lambda name: usage[name].output, default=answer.model or "")
    others = f"+{len(usage) - 1}" if len(usage) > 1 else ""
    effort = f"/{settings.effort}" if settings.effort else ""
    parts = (
        usage and f"tokens {short_count(tokens.input)}/{short_count(tokens.output)}",
        cost_usd is not None and not settings.no_dollars and dollars(cost_usd),
        duration(seconds),
        settings.check and "checks passed",
        model and f"{model.removeprefix('claude-')}{others}{effort}",
        not settings.no_session_persistence and f"session {answer.session_id[:8]}",
    )
    return " · ".join(str(part) for part in parts if part)
