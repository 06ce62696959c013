"""Parse a duration as people type it."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NUMBER = r"\d++(?:\.\d++)?"
_AMOUNT = rf"({_NUMBER})\s*+(ms|[smh])\s*+"


def parse_seconds(text: str) -> float:
    """Return the seconds in `90`, `1.5s`, `10m` or `1h30m`. Raises ValueError for other text."""
    text = text.strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError("use seconds, or a duration such as 90s or 10m")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))
