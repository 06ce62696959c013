"""The command without a verb: compose the prompt, run it, and deliver the answer."""

import contextlib
import os
import shlex
import signal
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from roba.claude.launch import Launch
from roba.claude.observer import require_no_warning
from roba.cli.app import App
from roba.cli.args.session_scope import folder_name, local_time
from roba.cli.ask.detach import detach
from roba.cli.ask.outcome import Delivery
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.config.settings import Settings
from roba.errors import RobaError, Signalled, UsageError, error_of
from roba.output.console import Console
from roba.output.progress import LiveLine, Progress
from roba.prompt.compose import PROMPT_LIMIT, Words, names_stdin
from roba.prompt.message import Prompt
from roba.prompt.stdin import read_stdin
from roba.run.run import Run
from roba.sessions.store import Log, LogStore
from roba.system.process import Deadline
from roba.text import one_line, table

if TYPE_CHECKING:
    from roba.prompt.editor import PromptFile
    from roba.sessions.summary import Summary

_CHOICES = 50
_BEAT_SECONDS = 1
_SHUTDOWN_SECONDS = 8
_LONGEST_TIMER_SECONDS = 10**8


def ask(app: App, config: Config, words: list[str], alias: Alias | None) -> None:
    """Run the prompt that the words or the alias give, or that the user writes in an editor."""
    picked = pick_session(app.console, config.environ) if config.settings.pick else None
    run = Run(config, app.console.warn, picked)
    if not config.settings.editor:
        _run_prompt(app, run, Words(words, alias))
        return
    draft = new_draft(app.console, config)
    with draft.kept_on_failure():
        try:
            _run_prompt(app, run, Words(words, alias, edit=draft.edit))
        finally:
            if run.answer:
                draft.discard()


def _run_prompt(app: App, run: Run, asked: Words) -> None:
    console, config = app.console, run.plan.config
    settings, delivery = config.settings, Delivery(console, config.settings)
    with watchdog(Deadline(0) if settings.editor else run.deadline):
        prompt = _compose(console, config, run, asked)
        require_no_warning(settings, console.warnings)
        if settings.dry_run:
            _show_dry_run(app, run.plan.launch, prompt)
            return
        if settings.echo and not console.quiet:
            console.note(f"{prompt.text}\n\n---\n")
    progress = detach(console, run) if settings.detach else Progress(console, settings)
    with watchdog(run.deadline):  # set again, since a fork does not inherit the timer
        try:
            answer = run.execute(prompt, progress, keeps_lock=settings.detach)
        except (RobaError, Signalled) as failure:
            delivery.failure(error_of(failure), run.answer, progress)
            raise
        delivery.success(answer, progress)


def _compose(console: Console, config: Config, run: Run, asked: Words) -> Prompt:
    settings = config.settings
    prompt = run.compose(_with_input(console, config, asked), LiveLine(console).tick)
    if not prompt.text:
        name = f"roba {asked.alias.name}" if asked.alias else "roba"
        how = " -c -p" if settings.text(Settings.continue_) else ""
        raise UsageError(f'there is no prompt; give one, as in: {name}{how} "explain this"')
    return prompt


def _with_input(console: Console, config: Config, asked: Words) -> Words:
    """Add stdin as a source of the prompt, if it is piped or named."""
    settings = config.settings
    if asked.edit:
        return asked
    if names_stdin(settings, asked) or not (console.has_keyboard or settings.no_stdin):
        read = partial(read_stdin, PROMPT_LIMIT, settings.stdin_timeout, notify=console.note)
        return asked._replace(read_stdin=read)
    return asked


def _show_dry_run(app: App, launch: Launch, prompt: Prompt) -> None:
    result = {
        "prompt": prompt.text,
        "images": [
            {"name": image.name, "media_type": image.media_type, "bytes": len(image.data)}
            for image in prompt.images
        ],
        "argv": launch.argv(),
        "cwd": str(launch.settings.cwd),
        "system_prompt": launch.settings.system_prompt or None,
        "append_system_prompt": launch.appended_system_prompt or None,
    }
    app.report(result, lambda: f"{prompt.text}\n\n---\n{shlex.join(launch.argv())}")


def new_draft(console: Console, config: Config) -> "PromptFile":
    """Return the editor's draft for `-e`, with this folder's latest answers below the cut line."""
    from roba.prompt.editor import PromptFile  # tempfile is slow to import
    from roba.sessions.turn import last_blocks

    if not console.has_keyboard:
        raise UsageError("--editor needs a terminal on stdin; use -f PATH in a script")
    log = LogStore(config.environ).latest(config.settings.cwd)
    blocks = last_blocks(log, ["text"], config.settings.editor_history) if log else []
    return PromptFile(config.environ, [str(block["text"]) for block in blocks])


def pick_session(console: Console, environ: Mapping[str, str]) -> Log:
    """Let the user choose a session by number, or narrow the list by words."""
    from roba.sessions.summary import summaries  # this loads msgspec

    if not (console.has_keyboard and os.isatty(2)):
        raise UsageError("--pick needs a terminal; in a script, use -c ID")
    shown = everything = list(islice(summaries(LogStore(environ).logs()), _CHOICES))
    if not everything:
        raise UsageError("there is no session to pick; leave out --pick to start one")
    while True:
        rows = [(number, *_cells(summary)) for number, (_, summary) in enumerate(shown, 1)]
        reply = console.ask(f"{table(rows[::-1], right=[0])}\nNumber (1), or words to look for: ")
        if (reply := reply or "1") in (str(row[0]) for row in rows):
            return shown[int(reply) - 1][0]
        while not (shown := [each for each in everything if _has_all(each[1], reply)]):
            reply = console.ask("No session has those words. Other words, or Enter for all: ")


def _cells(summary: "Summary") -> tuple[str, ...]:
    when = local_time(summary.last_timestamp)
    return summary.session_id[:8], when, folder_name(summary.cwd), one_line(summary.label, 31)


def _has_all(summary: "Summary", words: str) -> bool:
    text = f"{summary.session_id} {summary.cwd} {summary.label} {summary.first_user_preview}"
    return all(word in text.casefold() for word in words.casefold().split())


@contextlib.contextmanager
def watchdog(deadline: Deadline) -> Iterator[None]:
    """Enforce the deadline by a timer signal, even while roba is stuck in a blocking call."""
    if (left := deadline.seconds_left) is None:
        yield
        return

    def interrupt(_number: int, _frame: object) -> None:
        # A run that has noticed the limit by itself is winding down, and gets time for that.
        if not deadline.was_enforced or (deadline.seconds_left or 0) < -_SHUTDOWN_SECONDS:
            deadline.enforce()

    signal.signal(signal.SIGALRM, interrupt)
    first = min(max(left, 0) + _BEAT_SECONDS, _LONGEST_TIMER_SECONDS)
    signal.setitimer(signal.ITIMER_REAL, first, _BEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
