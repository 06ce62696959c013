"""The parts of four small languages that only turn input into output, as regular expressions."""


def _sed() -> str:
    """No `e`, `r` or `w`, and no command that takes text. Seds disagree on where a pattern ends
    if its delimiter stands in brackets, so that is left out too."""

    def pattern(mark: str) -> str:
        brackets = rf"\[\^?+\]?+(?:\[:\w+:\]|\\?[^\]\[\\\n{mark}])*+\]"
        return rf"(?:[^\\\[\n{mark}]|\\[^\n]|{brackets})*+[{mark}]"

    def replacement(mark: str) -> str:
        return rf"(?:[^\\\n{mark}]|\\[^\n])*+[{mark}]"

    address = rf"(?:[+~]?\d++(?:~\d++)?|\$|/{pattern('/')}I?)"
    substitution = "|".join(rf"s[{m}]{pattern(m)}{replacement(m)}[gpiI\d]*+" for m in "/|#,@:!")
    action = rf"(?:[pdnNlPDgGhHxz=]|[qQ]\d*+|{substitution})"
    place = rf"(?:{address}(?: *+, *+{address})?)? *+!? *+"
    return rf"(?:[\s;}}]|{place}(?:\{{|{action} *+(?=[;\n}}]|\Z)))*+"


SED = _sed()

# Past a `/` or a `#`, only awk's own grammar can tell where a statement ends.
_PLAIN_STATEMENT = r"""(?:[^;}>|"/#\\]|"(?:[^"\\\n]|\\.)*+")*+[;}]"""
AWK = (
    r"(?=.{0,4000}\Z)(?!.*(system|getline|extension|ENVIRON|ARG[CV]|PROCINFO|SYMTAB|@|\\\r?\n))"
    rf"(?!.*print(?!{_PLAIN_STATEMENT}|(?:[^>|]|\|\|)*+\Z)).*"
)
"""No command, no other file and no variable; after `print`, `>` and `|` send output to one."""

JQ = r"(?!.*(\bENV\b|(?<![\w.])(env|import|include|modulemeta)\b|[.\d]\.env\b)).*"
"""No variable and no module."""

PRINTF = r"(?:[^%\\]|%%|%-?\d*(?:\.\d+)?s|\\[nrt\\\"e]|\\033)*+"
"""Text alone: `%n` assigns, and zsh evaluates the argument of `%d`."""
