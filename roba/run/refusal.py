"""Telling a refusal in words from an answer."""

import re

_REFUSAL = re.compile(
    r"\s*(i can't (help|assist)|i cannot (help|assist)|i('m| am) (not able to|set up for)"
    r"|that('s| is) outside|i won't|i will not|sorry, i can('t|not)|i don't think i can"
    r"|i'm (designed|not going) to|unfortunately, i can't)",
    re.IGNORECASE,
)


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.match(text[:200].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))
