"""Decodes a file's bytes into the text that a model reads. Every line keeps its number."""

import json
import re

from roba.vet.change import kinds
from roba.vet.result.coverage import SkipReason

SAMPLE_BYTES = 64 * 1024
"""How much of a file's start is examined to decide whether it is text."""

_GITS_SAMPLE_BYTES = 8000
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_SHEBANG = re.compile(rb"#![ \t]*/")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_ASCII_RUN = re.compile(rb"[ -~\t\r\n]{24}")
# Within a JSON string every quote is escaped, so these can only be keys.
_NOTEBOOK_BULK = re.compile(r'(?<!\\)"(?:outputs|attachments|widgets|execution_count)"\s*:\s*')
_EMPTIED = {list: "[]", dict: "{}", int: "null"}


def text_of(path: str, content: bytes) -> str | SkipReason:
    """Decode a file, without a notebook's outputs, or return why it has no text."""
    if isinstance(encoding := encoding_of(path, content[:SAMPLE_BYTES]), SkipReason):
        return encoding
    text = content.decode(encoding, "replace").replace("\0", "\N{SYMBOL FOR NULL}")
    return _without_outputs(text) if kinds.is_notebook(path) else text


def encoding_of(path: str, sample: bytes) -> str | SkipReason:
    """Guess a file's encoding from its first bytes, or return why it is not text."""
    if sample.startswith(_LFS_POINTER) and len(sample) < 200:
        return reason_for_no_text(path, sample, SkipReason.LFS)
    if b"\0" not in sample[:_GITS_SAMPLE_BYTES]:
        return "utf-8-sig"
    if kinds.is_media(path):
        return reason_for_no_text(path, sample, SkipReason.BINARY)
    if wide := _wide_encoding(sample):
        return wide
    if _is_text_despite_nuls(path, sample):
        return "utf-8-sig"
    return reason_for_no_text(path, sample, SkipReason.BINARY)


def reason_for_no_text(path: str, start: bytes, why: SkipReason) -> SkipReason:
    """Return why a file is skipped: OPAQUE_SOURCE if it looks like code, else `why`."""
    return SkipReason.OPAQUE_SOURCE if kinds.is_code(path) or _SHEBANG.match(start) else why


def _wide_encoding(sample: bytes) -> str | None:
    """Return the sample's encoding if it is UTF-16 or UTF-32.

    A byte order mark before plain ASCII is not believed, as it would hide a script from review.
    """
    encoding = json.detect_encoding(sample)
    if encoding.startswith("utf-8") or _ASCII_RUN.search(sample):
        return None
    text = sample.decode(encoding, "replace")
    has_mark = not encoding.endswith(("-le", "-be"))
    is_likely = has_mark or 2 * len(text.encode("ascii", "ignore")) > len(text)
    return encoding if is_likely and 50 * len(_NOT_TEXT.findall(text)) < len(text) else None


def _is_text_despite_nuls(path: str, sample: bytes) -> bool:
    """Return whether a file that has NUL bytes is still mostly text."""
    text = sample.decode(errors="replace")
    odd = len(_NOT_TEXT.findall(text))
    if text.startswith("#!") or kinds.is_code(path) or kinds.is_prose(path) or kinds.is_data(path):
        return 3 * odd <= len(text)
    return "\n" in text and odd <= max(len(text) // 20, 1)


def _without_outputs(notebook: str) -> str:
    """Replace a notebook's outputs with empty lines, which a notebook never has otherwise."""
    decoder, kept, position = json.JSONDecoder(), [], 0
    try:
        while key := _NOTEBOOK_BULK.search(notebook, position):
            value, end = decoder.raw_decode(notebook, key.end())
            kept.append(notebook[position : key.end()])
            position = end + notebook.startswith(",", end)
            if emptied := _EMPTIED.get(type(value)):
                kept += [
                    emptied,
                    notebook[end:position],
                    "\n" * notebook.count("\n", key.end(), end),
                ]
            else:
                kept.append(notebook[key.end() : position])
        stripped = "".join(kept) + notebook[position:]
        decoder.decode(stripped)
    except (ValueError, RecursionError):
        return notebook
    return stripped
