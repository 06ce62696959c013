"""Running a prompt from Python, under the same config and policy as the command."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roba.config import document
from roba.config.option import Reach
from roba.config.options import OPTIONS, require_no_conflict
from roba.config.pool import load_pool
from roba.config.resolve import resolve
from roba.errors import RobaError, UsageError
from roba.output.trace import Tracer
from roba.prompt.compose import Words
from roba.run.answer import Answer
from roba.run.run import Run
from roba.system.files import real

__all__ = ["Answer", "ask"]

Text = str | os.PathLike[str]
Setting = bool | float | Text | Sequence[Text] | Mapping[str, str] | None

_FIELDS = {
    key: document.Field(option.kind, option.help)
    for key, option in OPTIONS.items()
    if option.reach >= Reach.API
}


def ask(
    prompt: str,
    *,
    profile: str | None = None,
    resume: str | bool | None = None,
    cwd: Text | None = None,
    environ: Mapping[str, str] | None = None,
    **settings: Setting,
) -> Answer:
    """Returns the answer, or raises the `RobaError` whose exit code the command would have had.

    `settings` are keys of roba.toml, and rank as flags do. `resume` is `-c`. Nothing is printed,
    and stdin is not read.
    """
    given = {"profile": profile, "continue": resume, **settings}
    plain = {key: _plain(value) for key, value in given.items() if value is not None}
    typed = document.validate(plain, "roba.ask", _FIELDS, UsageError)
    require_no_conflict(typed)
    folder, environ = real(Path(cwd or ".")), dict(os.environ if environ is None else environ)
    if not folder.is_dir():
        raise UsageError(f"roba.ask: there is no folder {folder}")
    config, observer = resolve(load_pool(folder, environ), environ, typed), Tracer()
    run = Run(config, observer.warning)
    if not (composed := run.compose(Words([prompt]))).text:
        raise UsageError("roba.ask: the prompt is empty")
    try:
        return run.execute(composed, observer)
    except RobaError as error:
        error.details["warnings"] = observer.warnings
        raise


def _plain(value: Setting) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
