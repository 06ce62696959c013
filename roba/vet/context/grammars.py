"""The tree-sitter grammars, each with extra queries for what its own tag query misses."""

import re
from functools import cache
from importlib import import_module
from posixpath import splitext
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Query

# A tag query collects the comments above a definition, in a time that grows with their square.
_COMMENTS = re.compile(r"\(comment\)\* @doc\s*\.|^\s*\(#[\w-]+! @doc .*\)$", re.MULTILINE)

_SCRIPT = """
[(arrow_function) (function_expression) (generator_function)] @definition.function
(method_definition name: (_) @name) @definition.method
(program (lexical_declaration (variable_declarator name: (identifier) @name) @definition.constant))
(export_statement
  (lexical_declaration (variable_declarator name: (identifier) @name) @definition.constant))
"""
_JSX = """
(jsx_opening_element name: (identifier) @name) @reference.call
(jsx_self_closing_element name: (identifier) @name) @reference.call
"""
_JAVASCRIPT = "(field_definition property: (_) @name value: (arrow_function)) @definition.method"
_TYPESCRIPT = """
(public_field_definition name: (_) @name value: (arrow_function)) @definition.method
[(type_alias_declaration name: (_) @name) (enum_declaration name: (_) @name)] @definition.type
"""
_GO = """
(func_literal) @definition.function
(const_spec name: (identifier) @name) @definition.constant
(source_file (var_declaration (var_spec name: (identifier) @name) @definition.constant))
"""
_RUST = """
(call_expression function: (scoped_identifier name: (identifier) @name)) @reference.call
[(const_item name: (_) @name) (static_item name: (_) @name)] @definition.constant
"""
_JAVA = """
(constructor_declaration name: (_) @name) @definition.method
[(lambda_expression) (static_initializer)] @definition.function
[(enum_declaration name: (_) @name) (record_declaration name: (_) @name)] @definition.class
"""
_RUBY = "(do_block) @definition.function"
_C = """
(function_definition) @definition.function
(call_expression function: [(identifier) @name (field_expression field: (_) @name)]) @reference.call
[(preproc_def name: (_) @name) (preproc_function_def name: (_) @name)] @definition.macro
"""
_CPP = "(call_expression function: (qualified_identifier name: (identifier) @name)) @reference.call"


class Grammar(NamedTuple):
    """How to load one language's grammar, and which file extensions it serves."""

    packages: str
    """The packages whose tag queries it uses, separated by spaces. The last has the grammar."""
    more_tags: str
    endings: str
    family: str
    """Code calls only code of its own family."""
    entry: str = "language"


_GRAMMARS = (
    Grammar("python", "", ".py .pyi .pyw", "python"),
    Grammar("go", _GO, ".go", "go"),
    Grammar("javascript", _SCRIPT + _JSX + _JAVASCRIPT, ".js .jsx .mjs .cjs", "script"),
    Grammar(
        "javascript typescript",
        _SCRIPT + _TYPESCRIPT,
        ".ts .mts .cts",
        "script",
        "language_typescript",
    ),
    Grammar(
        "javascript typescript", _SCRIPT + _JSX + _TYPESCRIPT, ".tsx", "script", "language_tsx"
    ),
    Grammar("rust", _RUST, ".rs", "rust"),
    Grammar("java", _JAVA, ".java", "java"),
    Grammar("ruby", _RUBY, ".rb .rake", "ruby"),
    Grammar("c", _C, ".c", "c"),
    Grammar("cpp", _C + _CPP, ".h .cc .cpp .cxx .hh .hpp .hxx", "c"),
)
_BY_EXTENSION = {ending: grammar for grammar in _GRAMMARS for ending in grammar.endings.split()}
_OTHER_FAMILIES = {".vue": "script", ".svelte": "script", ".astro": "script", ".m": "c", ".mm": "c"}
_OTHER_FAMILIES |= dict.fromkeys([".kt", ".kts", ".scala", ".groovy"], "java")
_OTHER_FAMILIES |= dict.fromkeys([".sh", ".bash", ".zsh"], "shell")
_FAMILIES = {ending: grammar.family for ending, grammar in _BY_EXTENSION.items()} | _OTHER_FAMILIES


def extension_of(path: str) -> str:
    return splitext(path)[1].lower()


def grammar_of(path: str) -> Grammar | None:
    return _BY_EXTENSION.get(extension_of(path))


def family_of(path: str) -> str:
    """Return the family of languages that a file's code can call, such as `script` or `c`."""
    return _FAMILIES.get(ending := extension_of(path), ending)


class LoadedGrammar(NamedTuple):
    language: "Language"
    tags: "Query"
    names: "Query"


@cache
def load_grammar(grammar: Grammar) -> LoadedGrammar:
    """Import a grammar, and compile its queries for tags and for identifiers."""
    from tree_sitter import Language, Query

    packages = [import_module(f"tree_sitter_{name}") for name in grammar.packages.split()]
    language = Language(getattr(packages[-1], grammar.entry)())
    tags = "\n".join(_COMMENTS.sub("", package.TAGS_QUERY) for package in packages)
    kinds = ("identifier", "type_identifier", "field_identifier", "property_identifier", "constant")
    names = " ".join(f"({kind})" for kind in kinds if language.id_for_node_kind(kind, True))
    queries = tags + grammar.more_tags, f"[{names}] @name"
    return LoadedGrammar(language, *(Query(language, query) for query in queries))
