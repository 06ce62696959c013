"""Running a prompt from Python, under the same config and policy as the command."""

import copy
import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from roba.batch.inputs import of_value
from roba.batch.limits import DEFAULT_JOBS, MOST_JOBS, Limits, Shard
from roba.batch.results import Result
from roba.config import document
from roba.config.kinds import COUNT, DOLLARS, TEXT
from roba.config.option import Reach
from roba.config.options import OPTIONS, require_no_conflict
from roba.config.pool import load_pool
from roba.config.resolve import Config, resolve
from roba.errors import RobaError, UsageError
from roba.output.trace import Tracer
from roba.policy.decision import ToolCall
from roba.prompt.compose import Words
from roba.run.answer import Answer
from roba.run.run import Run
from roba.system.files import real

__all__ = ["Answer", "Result", "ask", "ask_many"]

Text = str | os.PathLike[str]
Setting = bool | float | Text | Sequence[Text] | Mapping[str, str] | None

OnAsk = Callable[[str, Mapping[str, Any]], bool | str | None]

_FIELDS = {
    key: document.Field(option.kind, option.help)
    for key, option in OPTIONS.items()
    if option.reach >= Reach.API
}
_BATCH_FIELDS = {
    "jobs": document.Field(COUNT, ""),
    "max_total_usd": document.Field(DOLLARS, ""),
    "shard": document.Field(TEXT, ""),
}


class _Caller(Tracer):
    """The observer of `roba.ask`, which puts calls that need approval to the caller's function."""

    def __init__(self, on_ask: OnAsk | None) -> None:
        super().__init__()
        self._on_ask = on_ask

    def ask(self, call: ToolCall, reason: str) -> bool | str | None:
        return self._on_ask(call.tool, copy.deepcopy(call.input)) if self._on_ask else None


def ask(
    prompt: str = "",
    *,
    profile: str | None = None,
    resume: str | bool | None = None,
    cwd: Text | None = None,
    environ: Mapping[str, str] | None = None,
    on_ask: OnAsk | None = None,
    **settings: Setting,
) -> Answer:
    """Run one prompt and return its answer, or raise the `RobaError` that the command would.

    `settings` are keys of roba.toml, and rank as flags do. `resume` is `-c`. Nothing is printed,
    and stdin is not read.

    `on_ask` gets the tool and the input of each call that needs approval. It returns True to run
    the call, and False or a reason to refuse it. If it returns None, or is not given, the run
    pauses with an `ApprovalError`; go on with `resume=` and `approve=True` or `reject=`.
    """
    given = {"profile": profile, "continue": resume, **settings}
    config, observer = _config("roba.ask", given, cwd, environ), _Caller(on_ask)
    run = Run(config, observer.warning)
    if not (composed := run.compose(Words([prompt]))).text:
        raise UsageError("roba.ask: the prompt is empty")
    try:
        return run.execute(composed, observer)
    except RobaError as error:
        error.details["warnings"] = observer.warnings
        raise


def ask_many(
    prompt: str,
    inputs: Iterable[Text | Mapping[str, Any]],
    *,
    out: Text | None = None,
    keep_done: bool = False,
    jobs: int = DEFAULT_JOBS,
    max_total_usd: float | None = None,
    shard: str = "1/1",
    profile: str | None = None,
    resume: str | bool | None = None,
    cwd: Text | None = None,
    environ: Mapping[str, str] | None = None,
    **settings: Setting,
) -> Generator[Result, None, None]:
    """Run a prompt over many inputs, as `roba batch` does, and yield a `Result` as each run ends.

    A string is a line, a path is a file of `--each`, and a mapping is a JSON line. A failed input
    is a result. What stops the whole batch is raised, after the results of the runs that it ended.
    Closing the generator ends the runs in flight.
    """
    from roba.batch.batch import Batch
    from roba.batch.task import BatchTask

    if isinstance(inputs, str | bytes | os.PathLike | Mapping):
        raise UsageError("roba.ask_many: `inputs` must be several; put a single one in a list")
    own = {"jobs": jobs, "max_total_usd": max_total_usd, "shard": shard}
    document.validate(_given(own), "roba.ask_many", _BATCH_FIELDS, UsageError)
    if not 1 <= jobs <= MOST_JOBS:
        raise UsageError(f"roba.ask_many: `jobs` must be from 1 to {MOST_JOBS}")
    given = {"profile": profile, "continue": resume, **settings}
    config = _config("roba.ask_many", given, cwd, environ)
    task, limits = BatchTask(config, [prompt]), Limits(jobs, max_total_usd, Shard.parse(shard))
    file = config.settings.cwd / Path(out).expanduser() if out else None

    def results() -> Generator[Result, None, None]:
        with Batch(task, map(of_value, inputs), file, limits, keep_done) as batch:
            try:
                yield from batch.results()
            except RobaError:
                yield from batch.halt()
                raise

    return results()


def _config(
    caller: str, given: dict[str, Setting], cwd: Text | None, environ: Mapping[str, str] | None
) -> Config:
    typed = document.validate(_given(given), caller, _FIELDS, UsageError)
    require_no_conflict(typed)
    folder, environ = real(Path(cwd or ".")), dict(os.environ if environ is None else environ)
    if not folder.is_dir():
        raise UsageError(f"{caller}: there is no folder {folder}")
    return resolve(load_pool(folder, environ), environ, typed)


def _given(values: Mapping[str, Setting]) -> dict[str, Any]:
    return {key: _plain(value) for key, value in values.items() if value is not None}


def _plain(value: Setting) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
