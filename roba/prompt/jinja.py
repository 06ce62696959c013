"""Render roba's own prompts and reports, and users' overrides of them, with Jinja."""

from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from roba.errors import ConfigError
from roba.prompt.framing import fenced
from roba.system.files import MIB, read_text


class Page:
    """One Jinja template, sandboxed. Any fault in it is a ConfigError that names the file."""

    def __init__(self, path: Path, includes: Path | None = None) -> None:
        """Load the template. `{% include %}` looks in `includes`, or else in its own folder."""
        environment = ImmutableSandboxedEnvironment(
            loader=FileSystemLoader(includes or path.parent),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["fenced"] = lambda text, language="": fenced("", text, language)[1:]
        self._path = path
        try:
            self._template = environment.from_string(read_text(path, MIB))
        except TemplateSyntaxError as problem:
            raise ConfigError(f"{path}, line {problem.lineno}: {problem.message}") from None
        except RecursionError:
            raise ConfigError(f"{path} is nested too deeply; simplify it") from None

    def render(self, **values: Any) -> str:
        try:
            return self._template.render(values).strip()
        except Exception as problem:  # a template can fail in any way that Python can
            known = ", ".join(sorted(values))
            raise ConfigError(f"{self._path}: {problem}. Its variables are {known}.") from None
