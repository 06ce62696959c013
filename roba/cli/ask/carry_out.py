"""The main job: compose the prompt, run it, deliver the answer."""

import shlex
from functools import partial

from roba.claude.launch import Launch
from roba.claude.observer import require_no_warning
from roba.cli.app import App
from roba.cli.ask.outcome import Delivery
from roba.cli.ask.watchdog import watchdog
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
from roba.system.process import Deadline


def carry_out(app: App, run: Run, words: list[str], alias: Alias | None) -> None:
    if not run.plan.config.settings.editor:
        _run_prompt(app, run, Words(words, alias))
        return
    from roba.cli.ask.editor import new_draft

    draft = new_draft(app.console, run.plan.config)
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
    if settings.detach:
        from roba.cli.ask.detach import detach

        progress: Progress = detach(console, run)
    else:
        progress = Progress(console, settings)
    with watchdog(run.deadline):  # anew, since a fork has no timer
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
