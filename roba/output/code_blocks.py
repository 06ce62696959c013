"""The fenced blocks of an answer. Only fence lines are looked at, so any length is quick."""

import os
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from roba.errors import UnusableError

_FENCE = re.compile(
    r"^(?P<lead>(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t])){0,80}+)"
    r"(?P<marks>`{3,}+(?=[^`\n]*$)|~{3,}+)(?P<info>.*)\n?",
    re.MULTILINE,
)
_LANGUAGE = re.compile(r"[\w+#][\w+#.-]*")
# fmt: off
_SYNONYMS = (
    "python py python3 py3", "javascript js node mjs cjs", "typescript ts mts", "bash sh shell",
    "yaml yml", "markdown md", "rust rs", "go golang", "ruby rb", "cpp c++ cxx cc hpp", "c h",
    "csharp c# cs", "fsharp f# fs", "kotlin kt kts", "powershell ps1 pwsh", "perl pl", "html htm",
    "haskell hs", "elixir ex exs", "erlang erl", "clojure clj", "julia jl", "objective-c objc",
    "dockerfile docker", "makefile make", "diff patch", "text txt plaintext plain", "latex tex",
    "terraform tf hcl", "protobuf proto", "graphql gql", "batch bat cmd", "jsonl ndjson",
)
# fmt: on
_USUAL_NAME = {name: names[0] for names in map(str.split, _SYNONYMS) for name in names}

_Fence = re.Match[str]


class _Block(NamedTuple):
    opening: _Fence
    closing: _Fence | None
    may_be_cut: bool = False

    @property
    def language(self) -> str:
        return _language_in(self.opening["info"])

    @property
    def code(self) -> str:
        """The block's text, without the indent or `>` marks of a list or quote around it."""
        end = self.closing.start() if self.closing else None
        text = self.opening.string[self.opening.end() : end].removesuffix("\n")
        if not (lead := self.opening["lead"]):
            return text
        quotes, indent = lead.count(">"), len(lead.rpartition(">")[2])
        return re.sub(rf"(?m)^(?:[ \t]*>){{0,{quotes}}}[ \t]{{0,{indent}}}", "", text)


def code_blocks(text: str, language: str) -> str:
    """Return the code of all blocks, or of those in one language, whether or not it is whole."""
    return _joined(_blocks_in(text, language))


def require_code(text: str, language: str, file: str = "") -> str:
    """Return what `code_blocks` does, but raise if there is no code or it may be incomplete.

    With no `language`, the name of the `file` that the code is for picks among the blocks.
    """
    blocks = _blocks_in(text, language)
    if not language:
        blocks = _blocks_for(file, blocks)
    if any(block.may_be_cut for block in blocks):
        raise UnusableError(
            "the answer's fences do not pair up clearly, so its code may be cut; "
            "try again, and ask for an outer fence of four backticks"
        )
    if not (code := _joined(blocks)).strip():
        wanted = f"code block in `{language}`" if language else "code block"
        raise UnusableError(
            f"the answer has no {wanted}, or only an empty one; try again, or reword the prompt"
        )
    return code


def _blocks_for(file: str, blocks: list[_Block]) -> list[_Block]:
    """Drop the blocks that do not belong in a source file, such as the command that runs it."""
    wanted = _language_in(os.path.splitext(file)[1])
    if wanted in ("", "text", "markdown"):
        return blocks
    if matching := [block for block in blocks if block.language == wanted]:
        return matching
    if blocks and all(block.language == "diff" for block in blocks):
        raise UnusableError(
            f"the answer is a diff, which would replace {file}; ask for the whole file, "
            "or pass --code diff"
        )
    return blocks


def _joined(blocks: list[_Block]) -> str:
    return "\n\n".join(block.code for block in blocks)


def _language_in(info: str) -> str:
    """Return the usual name of the language in a fence's info, such as `py title=a.py`."""
    name = found[0] if (found := _LANGUAGE.search(info.lower())) else ""
    return _USUAL_NAME.get(name, name)


def _blocks_in(text: str, language: str) -> list[_Block]:
    """Find the blocks. Models nest them without a longer fence, which Markdown would cut."""
    text = text.replace("\r\n", "\n")
    blocks = _paired(_FENCE.finditer(text), may_nest=True)
    if blocks and not blocks[-1].closing:
        rest = _paired(_FENCE.finditer(text, blocks[-1].opening.start()), may_nest=False)
        blocks[-1:] = [block._replace(may_be_cut=True) for block in rest]
    # The bare fence that seems to end a Markdown block may have opened a block inside it.
    for index, (block, after) in enumerate(pairwise(blocks)):
        is_same_fence = block.opening["marks"] == after.opening["marks"]
        if block.language in ("markdown", "mdx") and not after.language and is_same_fence:
            blocks[index] = block._replace(may_be_cut=True)
    return [block for block in blocks if not language or block.language == _language_in(language)]


def _paired(fences: Iterable[_Fence], may_nest: bool) -> list[_Block]:
    """Pair the fences up. With `may_nest`, one with a language opens an inner block."""
    blocks, opening, depth = [], None, 0
    for fence in fences:
        if not opening:
            opening = fence
        elif not _could_close(fence, opening):
            continue
        elif fence["info"].strip():
            depth += may_nest
        elif depth:
            depth -= 1
        else:
            blocks.append(_Block(opening, fence))
            opening = None
    return [*blocks, _Block(opening, None)] if opening else blocks


def _could_close(fence: _Fence, opening: _Fence) -> bool:
    lead, outer = fence["lead"], opening["lead"]
    is_level = lead == outer == "" or (
        "".join(lead.split()) == ">" * outer.count(">")
        and len(lead.expandtabs(4)) < len(outer.expandtabs(4)) + 4
    )
    return is_level and fence["marks"].startswith(opening["marks"])
