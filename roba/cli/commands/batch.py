"""`roba batch`."""

import gc
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from roba.batch import inputs
from roba.batch.batch import Batch
from roba.batch.limits import DEFAULT_JOBS, MOST_JOBS, Limits, Shard
from roba.batch.run_config import FOR_ONE_RUN
from roba.batch.task import BatchTask
from roba.cli.app import App
from roba.cli.args import parser
from roba.cli.args.flags import VerbCommand, completing
from roba.cli.args.words import check_taken_aliases, require_one_prompt
from roba.cli.commands.batch_report import BatchReport
from roba.config.kinds import DOLLARS
from roba.config.option import Option
from roba.config.options import OPTIONS
from roba.config.settings import Settings
from roba.errors import RobaError, Signalled, UsageError, error_of

_OBJECTS_BETWEEN_COLLECTIONS = 2000
"""roba starts with garbage collection nearly off, which suits one run but not a thousand."""
_TAKEN = "roba.taken"
_NOT_OFFERED: list[Option[Any]] = [
    *FOR_ONE_RUN,
    *(Settings.code, Settings.stream, Settings.show_thinking, Settings.echo),
    *(Settings.out, Settings.cwd_),
]


class _BatchCommand(VerbCommand):
    """A command that also accepts the flags of a run, but hides them from its help."""

    def __init__(self, *args: Any, **details: Any) -> None:
        shared = [option for option in OPTIONS.values() if option not in _NOT_OFFERED]
        super().__init__(*args, settings=shared, **details)
        for param in self.params:
            if isinstance(param, click.Option) and not param.expose_value:
                param.hidden = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt, _, ctx.meta[_TAKEN] = parser.scan(args)
        return super().parse_args(ctx, spelt)


def _dollars(text: str) -> float:
    try:
        return DOLLARS.parse(text)
    except ValueError:
        raise ValueError(f"it must be {DOLLARS.expected}.") from None


@click.command(cls=_BatchCommand)
@click.argument(
    "words", metavar="[PROMPT | ALIAS [ARGUMENTS]]", nargs=-1, shell_complete=completing("alias")
)
@click.option(
    "files",
    "--input",
    type=click.Path(readable=False),
    metavar="FILE",
    multiple=True,
    help="Lines of text or JSON, or CSV or TSV rows. `-` is stdin, the default. Repeatable.",
)
@click.option(
    "globs", "--each", metavar="GLOB", multiple=True, help="One input a file. Repeatable."
)
@click.option(
    "results",
    "-o",
    "--out",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Append results here, and skip the inputs that succeeded there. Default: stdout.",
)
@click.option(
    "--keep-done",
    is_flag=True,
    help="Skip what succeeded in the results file, even under another prompt or policy.",
)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, MOST_JOBS),
    metavar="N",
    default=DEFAULT_JOBS,
    show_default=True,
    help="How many run at once.",
)
@click.option(
    "--max-total-usd",
    type=_dollars,
    metavar="USD",
    help="Exit 7 once this much is spent, counting what the results file holds.",
)
@click.option("--shard", metavar="K/N", default="1/1", help="Run only part K of N, split by key.")
@click.pass_context
def command(
    context: click.Context,
    words: tuple[str, ...],
    files: tuple[str, ...],
    globs: tuple[str, ...],
    results: str | None,
    keep_done: bool,
    jobs: int,
    max_total_usd: float | None,
    shard: str,
) -> None:
    """Run one prompt, profile or alias over many inputs, and give a line of JSON for each.

    {{item}} is the line or the path, and a row's columns or a JSON line's fields are variables and
    an alias's named arguments. The flags of a run apply to each input, such as -w, --check and
    --max-budget-usd. --dry-run shows the count and the first prompt.

    \b
      roba batch --input todo.txt -o results.jsonl --writable -w "Fix {{item}}"
      roba batch --each 'src/**/*.py' -o reviews.jsonl "review this file"
      seq 40 45 | roba batch review
    """
    app: App = context.obj
    task = _task(app, list(words), context.meta[_TAKEN], files)
    if task.config.settings.show_permissions:
        raise UsageError("leave `batch` out to see the permissions; each run has the same")
    if results is not None and not results.strip():
        raise UsageError("--out was given an empty FILE")
    out = (
        None
        if results in (None, "-", "/dev/stdout")
        else app.cwd / Path(results or "").expanduser()
    )
    limits = Limits(jobs, max_total_usd, Shard.parse(shard))
    with Batch(task, _inputs(app, task, files, globs, out), out, limits, keep_done) as batch:
        for warning in batch.warnings:
            app.console.warn(warning)
        for note in [] if app.console.quiet else batch.notes:
            app.console.note(app.console.wrapped(note), "dim")
        report = BatchReport(app.console, batch, out)
        if task.config.settings.dry_run:
            report.dry_run()
        else:
            _run(batch, report)


def _task(
    app: App, words: list[str], taken: list[tuple[Option[Any], str]], files: tuple[str, ...]
) -> BatchTask:
    alias = app.pool.alias(words[0]) if words else None
    if not alias:
        check_taken_aliases(app, taken, words)
        require_one_prompt(app, words, words[0] if words else None, "roba batch")
    config = app.config(alias and parser.layer_of_call(app.pool, alias.name))
    app.console.json = config.settings.json
    lists = [Path("/dev/stdin" if name == "-" else name).expanduser() for name in files or ["-"]]
    return BatchTask(config._replace(input_lists=lists), words[1:] if alias else words, alias)


def _inputs(
    app: App, task: BatchTask, files: tuple[str, ...], globs: tuple[str, ...], out: Path | None
) -> Iterator[inputs.Input]:
    if not (files or globs) and app.console.has_keyboard:
        raise UsageError("there are no inputs; pass --input FILE or --each GLOB, or pipe them in")
    paths = [None if name == "-" else Path(name).expanduser() for name in files]
    if any(app.cwd / path == out for path in paths if path):
        raise UsageError("--input and --out name one file; give each its own")
    sources = [
        inputs.read_file(path, task.needed_names, task.warnings.append)
        for path in (paths if paths or globs else [None])
    ]
    sources += [task.matching(pattern, out) for pattern in globs]
    is_empty = True
    for source in sources:
        for given in source:
            is_empty = False
            yield given
    if is_empty:
        raise UsageError(f"there are no inputs in {' or '.join(files) or 'stdin'}; give one a line")


def _run(batch: Batch, report: BatchReport) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        for result in batch.results(report.tick):
            report.show(result)
    except (RobaError, Signalled) as failure:
        for result in batch.halt(failure if isinstance(failure, Signalled) else None):
            report.show(result)
        if (error := error_of(failure)).exit_code != 128 + signal.SIGPIPE:
            report.end(error)
        raise
    report.end(last := batch.counts.failure())
    if last:
        raise last
