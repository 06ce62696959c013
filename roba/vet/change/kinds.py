"""Classifies files by their names: code, prose, data, media, tests and secrets."""

import re
from posixpath import basename

from roba.policy.secret_names import is_in_package_store, is_secret_name

_CODE = re.compile(
    r"\.(py[iwx]?|ipynb|[cm]?[jt]sx?|vue|svelte|astro|go|rs|zig|nim|d|c|h|[ch](c|h|pp|xx)|cu|mm?"
    r"|swift|java|kts?|scala|sbt|groovy|gradle|clj[cs]?|cs|cshtml|razor|fsx?|vb[as]?|aspx?|jsp"
    r"|rb|rake|erb|gemspec|php|phtml|inc|p[lm]|lua|r|jl|dart|exs?|[eh]rl|hs|mli?|elm|el|lisp|scm"
    r"|tcl|pas|f(90|95|03|or)?|ad[abs]|cob|cbl|s|asm|s?v|vhdl|sol|(ba|z|k|fi)?sh|envrc|awk"
    r"|ps[dm]?1|bat|cmd|tf|hcl|nix|bzl|cmake|mk|proto|graphql|html?|s?css|less|j2|jinja"
    r"|coffee|ejs|hbs|pug|twig|haml|sass|rkt|cr|gd|ml[ly]|cgi|csh|xsl|rego)$"
    r"|^((gnu)?make|docker|container|rake|gem|jenkins|vagrant|just)file$|^dockerfile\.",
    re.IGNORECASE,
)
_PROSE = re.compile(r"\.(md|markdown|mdx|rst|adoc|org|tex)$", re.IGNORECASE)
_DATA = re.compile(
    r"\.(json[cl5]?|ya?ml|toml|ini|cfg|conf|config|properties|xml|svg|\w+proj|resx|rc|reg|strings"
    r"|sql|[ct]sv|txt|log|pot?|lock|mod|sum)$",
    re.IGNORECASE,
)
_MEDIA = re.compile(
    r"\.(png|jpe?g|gif|webp|ico|bmp|pdf|mp[34]|mov|wav|woff2?|[ot]tf|zip|t?gz|tar)$", re.IGNORECASE
)
_COMPILED = re.compile(
    r"\.(so(\.\d+)*|dylib|dll|exe|a|o|node|wasm|py[cdo]|class|[jw]ar|aar|dex|whl)$", re.IGNORECASE
)
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|e2e)/|(^|/)(conftest|test_[^/]*|tests?)\.\w+$"
    r"|([._-](test|spec)|[a-z](Tests?|Spec))\.\w+$"
)


def is_code(path: str) -> bool:
    return bool(_CODE.search(basename(path)))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_data(path: str) -> bool:
    """Return whether the file is named like data or settings."""
    return bool(_DATA.search(path))


def is_media(path: str) -> bool:
    return bool(_MEDIA.search(path))


def is_compiled(path: str) -> bool:
    return bool(_COMPILED.search(path))


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_secret(path: str) -> bool:
    """Return whether the file is named like a secret, by the list that every run goes by."""
    return is_secret_name(path) and not is_in_package_store(path)
