"""Masks the values in a file that is named like a secret, so that its diff can be reviewed.

A model needs to see that `.npmrc` now names another registry, but not the token beside it. So
everything is masked except what is known to be harmless:

- the names of settings and sections, if they are made of words;
- `true`, `false` and references to variables;
- the host of a setting that names a server;
- the names of programs such as `curl`, if a masked value runs one.

Every line keeps its number. In a script, only the literal values of assignments are masked.
"""

import re
from collections.abc import Iterator
from posixpath import basename

from roba.vet.change import kinds
from roba.vet.lines import lines_of

MASK = "[masked]"

_LONGEST_LINE = 2000
# Files that hold a bare key or password, in which nothing is a setting's name.
_WITHOUT_SETTINGS = re.compile(
    r"\.(pem|key|p8|ppk|txt)\b|^id_|_key\b|token\b|^\.?secrets?$|pgpass|git-credentials",
    re.IGNORECASE,
)
_WORDS = re.compile(r"([A-Z]{1,20}|[a-z]{1,20}|[A-Za-z][a-z]{1,15}([A-Z][a-z]{1,15}){0,5})\d?")
_ALPHANUMERIC = re.compile(r"[^\W_]+")
_SETTING = re.compile(
    r"""(?P<opening>\s*(?:[-{]\s*)?(?:export\s+)?)(?P<name>"[\w.@/:-]+"|[\w.@/:-]+?)"""
    r"""(?P<separator>\s*=\s*|:(?:\s+|$)|(?<="):)(?P<value>.*)"""
)
_SECTION = re.compile(r"\s*\[[\w .\"-]+\]\s*")
_COMMENT = re.compile(r"\s*(#|;|//\s)?\s*")
_PUNCTUATION = re.compile(r"[\s{}\[\],]*|---")
_PEM_BOUNDARY = re.compile(r"\s*-----(BEGIN|END) [A-Z ]+-----\s*")
_HARMLESS_VALUE = re.compile(r"""["']?(?i:true|false|null|\$\{[A-Z_]+\})?["']?,?|[{\[]""")
_SERVER_SETTING = re.compile(r"registry|repository|index|proxy|mirror|server|endpoint|ur[li]", re.I)
_URL = re.compile(r"""["']?([a-z+]{2,20}://)(\S*@)?([a-z\d.-]+\.[a-z]+)(?::\d+)?(/\S*)?["']?,?""")
_RANDOM_LABEL = re.compile(r"(?=[a-z-]*\d)[a-z\d-]{10,}|[a-z-]{25,}")
_PROGRAM = re.compile(
    r"(?:^|(?<=[\s(|;&`\"']))(curl|wget|nc|(?:ba|z)?sh|eval|source|python3?|node|perl)(?![^\s)`\"'])"
)
_ASSIGNED = re.compile(
    r"""(?<=[\w"'\]])(\s*=>?\s*(?=["'])|=)("(?:\\.|[^"\\])*"|'[^']*'|[^\s;&|"']+)"""
    r"""|(?<=define\()(["']\w+["']\s*,\s*)("[^"]*"|'[^']*')"""
)


def masked(path: str, text: str) -> str:
    """Return the text of a secret file with its values masked, and the same number of lines."""
    if kinds.is_code(path) or text.startswith("#!"):
        return _ASSIGNED.sub(_masked_assignment, text)
    has_settings = not _WITHOUT_SETTINGS.search(basename(path))
    return "".join(f"{line}\n" for line in _masked_lines(lines_of(text), has_settings))


def _masked_assignment(assignment: re.Match[str]) -> str:
    """Mask the value of a script's assignment, unless the value is a command to review."""
    operator, value = filter(None, assignment.groups())
    is_command = not value.startswith("'") and re.match(r"""["]?(\$\(|`)""", value)
    if is_command or _HARMLESS_VALUE.fullmatch(value):
        return assignment[0]
    return operator + _mask(value) + "\n" * value.count("\n")


def _masked_lines(lines: list[str], has_settings: bool) -> Iterator[str]:
    """Mask each line. Those inside a value of several lines are masked whole."""
    value_end = 0
    for number, line in enumerate(lines):
        is_short = len(line) <= _LONGEST_LINE
        setting = _SETTING.fullmatch(line) if has_settings and is_short else None
        if not line.strip() or _PEM_BOUNDARY.fullmatch(line):
            yield line
        elif number < value_end:
            yield _mask(line)
        elif setting and not _is_base64(setting):
            yield _masked_setting(setting)
        elif has_settings and (_PUNCTUATION.fullmatch(line) or _SECTION.fullmatch(line)):
            yield _words_only(line)
        else:
            opening = _COMMENT.match(line) if has_settings else None
            yield (opening[0] if opening else "") + _mask(line)
        if number >= value_end:
            value_end = _end_of_value(lines, number, setting["value"].strip() if setting else "")


def _end_of_value(lines: list[str], start: int, value: str) -> int:
    """Return the index of the first line after the value that begins on the line `start`."""
    later = range(start + 1, len(lines))
    if "-----BEGIN" in lines[start] and "-----END" not in lines[start]:
        ends = (n + 1 for n in later if "-----END" in lines[n])
    elif heredoc := re.match(r"<<-?(\w+)", value):
        ends = (n + 1 for n in later if lines[n].strip() == heredoc[1])
    elif (quote := re.match(r"\"\"\"|'''|[\"'`]", value)) and quote[0] not in _unescaped(
        value[quote.end() :]
    ):
        ends = (n + 1 for n in later if quote[0] in _unescaped(lines[n]))
    elif value.endswith("\\"):
        ends = (n + 1 for n in later if not lines[n].endswith("\\"))
    elif value and value not in ("{", "[") and not lines[start].lstrip().startswith(("-", "{")):
        # In YAML and INI, a value goes on while the lines are indented further.
        ends = (n for n in later if lines[n].strip() and _indent(lines[n]) <= _indent(lines[start]))
    elif value.startswith(("|", ">")):  # the same, in an item of a YAML list
        depth = _indent(lines[start].replace("-", " ", 1))
        ends = (n for n in later if lines[n].strip() and _indent(lines[n]) <= depth)
    else:
        return start + 1
    return next(ends, len(lines))


def _masked_setting(setting: re.Match[str]) -> str:
    name, value = setting["name"], setting["value"].strip()
    if _SERVER_SETTING.search(name) and (url := _URL.fullmatch(value)):
        scheme, login, host, path = url.groups()
        value = scheme + (f"{MASK}@" if login else "") + _RANDOM_LABEL.sub(MASK, host)
        value += f"/{MASK}" if path and path.strip("/\"',") else ""
    elif not _HARMLESS_VALUE.fullmatch(value):
        value = _mask(value)
    return setting["opening"] + _words_only(name) + setting["separator"] + value


def _is_base64(setting: re.Match[str]) -> bool:
    """Return whether what looks like `name=` is the padded last line of encoded data."""
    is_padding = "=" in setting["separator"] and not setting["value"].strip("=\"' ")
    return is_padding and not re.fullmatch(r"[A-Z_]+|[a-z_.-]+", setting["name"])


def _mask(text: str) -> str:
    """Return the mask for a value, which names any well-known program that the value runs."""
    programs = dict.fromkeys(_PROGRAM.findall(text)) if " " in text.strip() else {}
    return f"{MASK} (runs {', '.join(programs)})" if programs else MASK


def _words_only(name: str) -> str:
    """Mask each part of a name that is not made of words, since a name can hold a token."""
    return _ALPHANUMERIC.sub(lambda part: part[0] if _WORDS.fullmatch(part[0]) else MASK, name)


def _unescaped(text: str) -> str:
    return re.sub(r"\\.", "", text)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
