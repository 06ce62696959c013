"""Find the values in secret files, and replace them in output."""

import contextlib
import json
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Self
from urllib.parse import quote, unquote

from roba.policy.secret_names import is_secret_variable

MARK = "[masked by roba"
"""How the text that replaces a value begins."""
_SHORTEST, _SHORTEST_PASSWORD = 8, 6
_MANY_LINES = 500
"""A file of more lines is data, such as Terraform's state. Only its secret fields are masked."""
_ASSIGNMENT = re.compile(
    r"""[\s#-]*(?:export\s+|set\s+-\w+\s+)?["']?(?P<name>[^\s="']*?[\w\]])["']?"""
    r"""\s*(?:=|:(?=[\s"']))\s*(?P<value>.*)"""
)
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`""")
_JSON_FIELD = re.compile(r'"([^"\\]+)"\s*:\s*"((?:[^"\\]|\\.)*)"')
_WORD_FIELD = re.compile(
    r"(?i)(?:\b(password|bearer|basic|token)\s+|<(passw\w+|passphrase)>)([^\s<]+)"
)
_URL_PASSWORD = re.compile(r"://(?:[^/\s:@]*:([^/\s]+)|([^/\s:@]{20,}))@")
_PARAMETER = re.compile(r"""(?i)[;?&]\w{0,20}(?:password|pwd|key|token|secret)=([^;&\s"']+)""")
"""A field of a connection string, or of a URL's query."""
_PLAIN = re.compile(
    r"[A-Z]?[a-z]{1,11}|[A-Z]{1,12}|[\d.:,]{1,11}|\$\{?\w+\}?|-+(BEGIN|END) .*|\[.*\]|\W*"
    r"|(\w+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?(/[a-z/]{0,16}\d?)?"
)
_NO_VALUE = re.compile(r"\$([A-Z_]+|[a-z_]+|\{[^-=]*\}|\(.*\))|-+(BEGIN|END) .*")
"""A reference to a secret, or the line that frames one."""
_WORD = re.compile(r"[A-Za-z_-]{1,11}")
_USUAL_PASSWORDS = {"password", "postgres", "secret", "example", "testing", "development"}
_SETTING = re.compile(r"(?i)(.*_)?(env|region|level|mode|tz|timezone|locale|version|driver|type)")


def secret_values(text: str, is_all_secret: bool = True) -> dict[str, str]:
    """Return the values in a file that are worth masking, each with its name.

    This reads dotenv, JSON, YAML, TOML, INI and PEM well enough, line by line. Unless
    `is_all_secret`, it takes only the values whose names say that they are secrets.
    """
    lines = text.splitlines()
    is_all_secret &= len(lines) <= _MANY_LINES
    found = {}
    for name, value in (pair for line in lines for pair in _pairs(line.strip())):
        if is_secret_variable(name):
            is_wanted = len(value) >= _SHORTEST_PASSWORD and value.lower() not in _USUAL_PASSWORDS
            is_wanted &= not _NO_VALUE.fullmatch(value)
        else:
            is_setting = _SETTING.fullmatch(name) and re.fullmatch(r"[\w./-]{1,24}", value)
            is_plain = len(value) < _SHORTEST or _PLAIN.fullmatch(value) or is_setting
            is_wanted = is_all_secret and not is_plain
        if is_wanted:
            found[value] = name
    return found


def variable_values(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the secrets in an environment: values by their names, and passwords in URLs."""
    found: dict[str, str] = {}
    for name, text in environ.items():
        for line in text.splitlines():
            is_path = line.startswith("/") and re.search(r"FILE|PATH|DIR|SOCK|CREDENTIALS", name)
            if len(line) >= _SHORTEST and not (is_path or _PLAIN.fullmatch(line)):
                found |= secret_values(f"{name}={json.dumps(line)}", is_all_secret=False)
    return found


def _pairs(line: str) -> Iterator[tuple[str, str]]:
    """Yield each name on a line with each form of its value. A lone value has an empty name."""
    for match in _URL_PASSWORD.finditer(line):
        password = match[1] or match[2]
        yield from (("password", form) for form in (password, unquote(password)))
    yield from (("password", match[1]) for match in _PARAMETER.finditer(line))
    for word in (match[3].strip("\"',") for match in _WORD_FIELD.finditer(line)):
        if not re.fullmatch(r"[A-Za-z-]{1,15}\W*", word):  # or it is prose
            yield "password", word
    if fields := _JSON_FIELD.findall(line):
        yield from ((name, form) for name, value in fields for form in _forms(value))
    assignment = _ASSIGNMENT.fullmatch(line)
    if assignment and assignment["value"].strip("="):  # base64 can end in `=`
        name, value = assignment["name"], assignment["value"]
        if quoted := _QUOTED.match(value):
            yield from ((name, form) for form in _forms(quoted[quoted.lastindex or 0]))
        else:
            value = re.sub(r"\s+#.*", "", value)
            yield from ((name, form.strip("\"',")) for form in (value, value.partition("#")[0]))
    elif not (
        fields or line.startswith(("#", "//", ";")) or re.fullmatch(r"[\w ]{1,30}[=:]", line)
    ):
        yield "", line.strip("\"',")
        cells = re.split(r"""[\s,;:"']+""", line)  # of a CSV file, a YAML list or .pgpass
        yield from (("", cell) for cell in cells if re.search(r"\d", cell))


def _forms(quoted: str) -> list[str]:
    """Return a quoted value as it is written, and the lines that it stands for."""
    with contextlib.suppress(ValueError):
        return [*quoted.split("\\n"), *json.loads(f'"{quoted}"').splitlines()]
    return quoted.split("\\n")


def _printed_forms(value: str) -> list[bytes]:
    """Return a value as it is, and as JSON, Python, a URL and a shell's quotes would have it."""
    forms = (value, json.dumps(value)[1:-1], repr(value)[1:-1], quote(value, "", errors="replace"))
    escaped = (re.sub(r'["$`\\]', r"\\\g<0>", value), value.replace("'", "'\\''"))
    # A string in JSON can hold half of a surrogate pair, which is no byte.
    texts = (re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", form) for form in (*forms, *escaped))
    return [text.encode(errors="surrogateescape") for text in texts]


class Masks:
    """Replaces each of some values by a mark with its name."""

    def __init__(
        self,
        refresh: Callable[[], None] = lambda: None,
        committed: Callable[[Collection[str]], set[str]] = lambda values: set(),
    ) -> None:
        """`refresh` adds new values. `committed` returns those that the project's code has."""
        self.refresh, self._committed = refresh, committed
        self._lock = threading.Lock()
        self._names: dict[str, str] = {}
        self._forms: dict[bytes, str] = {}
        """Each way in which a value may be printed, with that value."""
        self._unjudged: set[str] = set()
        """The values that may be ordinary text, such as the name of a module or a host."""
        self._public: set[str] = set()
        self.longest = 0

    def add(self, values: Mapping[str, str]) -> Self:
        """Mask these values too, each of which comes with its name."""
        with self._lock:
            for value, name in values.items():
                is_sure = is_secret_variable(name) and not _WORD.fullmatch(value)
                if is_sure:
                    self._unjudged.discard(value)
                    self._public.discard(value)
                if value not in self._names:
                    self._names[value] = name
                    self._unjudged.update([] if is_sure else [value])
                    self._forms |= dict.fromkeys(forms := _printed_forms(value), value)
                    self.longest = max(self.longest, *map(len, forms))
        return self

    def find(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """Yield each value in the data. Of two that start together, the longer wins."""
        with self._lock:
            present = list(filter(data.__contains__, self._forms))
            if any(self._forms[form] in self._unjudged for form in present):
                self._public |= self._committed(self._unjudged)  # only now, since it can be slow
                self._unjudged = set()
            present = [form for form in present if self._forms[form] not in self._public]
        if present:
            present.sort(key=len, reverse=True)
            yield from re.finditer(b"|".join(map(re.escape, present)), data)

    def has_mark(self, text: str) -> bool:
        """Return whether the text holds the mark that stands for one of these values."""
        return MARK in text and any(self._mark(form).decode() in text for form in list(self._forms))

    def _mark(self, form: bytes) -> bytes:
        name = self._names[self._forms[form]]
        label = f": {name}" if re.fullmatch(r"\w{1,40}", name, re.ASCII) else ""
        return f"{MARK}{label}]".encode()

    def apply(self, data: bytes) -> bytes:
        pieces, end = [], 0
        for match in self.find(data):
            pieces += [data[end : match.start()], self._mark(match[0])]
            end = match.end()
        return b"".join([*pieces, data[end:]])

    def apply_to_json(self, value: Any) -> Any:
        """Return a JSON value with every string in it masked."""
        if isinstance(value, dict):
            return {key: self.apply_to_json(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.apply_to_json(each) for each in value]
        if isinstance(value, str):
            return self.apply(value.encode(errors="surrogatepass")).decode(errors="surrogatepass")
        return value


class MaskingStream:
    """Masks output that comes in chunks, which may split a value."""

    def __init__(self, masks: Masks) -> None:
        self._masks, self._held = masks, b""

    def feed(self, chunk: bytes) -> bytes:
        """Return what can be passed on. The end of an unfinished line is held back."""
        data = self._held + chunk
        end = max(data.rfind(b"\n") + 1, len(data) - max(self._masks.longest - 1, 0))
        if end < len(data):
            end = next(
                (m.start() for m in self._masks.find(data) if m.start() < end < m.end()), end
            )
        self._held = data[end:]
        return self._masks.apply(data[:end])

    def flush(self) -> bytes:
        data, self._held = self._held, b""
        return self._masks.apply(data)
