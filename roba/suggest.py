"""What the user may have meant by a name that does not exist."""

from collections.abc import Iterable


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """Return " Did you mean `NAME`?" for the closest name, or "" if none is close."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in names}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean `{by_folded[close[0]]}`?" if close else ""


def unknown_name(what: str, word: str, names: Iterable[str]) -> str:
    """Return the message for an unknown name, with the closest one and all the valid ones."""
    known = sorted(names)
    listing = f"Valid: {', '.join(known)}." if known else "None is defined."
    return f"unknown {what} `{word[:100]}`.{did_you_mean(word, known)} {listing}"


def is_one_slip_from(word: str, name: str) -> bool:
    """Return whether one letter was added, dropped or changed, or two neighbours were swapped."""
    shared = max(size for size in range(len(name) + 1) if word[:size] == name[:size])
    typed, meant = word[shared:], name[shared:]
    swapped = typed[1::-1] + typed[2:]
    return typed[1:] in (meant, meant[1:]) or meant[1:] == typed or meant == swapped
