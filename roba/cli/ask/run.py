"""The main job: compose the prompt, run it, deliver the answer."""

import shlex
from functools import partial

from roba.claude.launch import Launch, Session
from roba.cli.app import App
from roba.cli.ask.outcome import Delivery
from roba.config.pool import Alias
from roba.config.resolve import Config
from roba.errors import RobaError, Signalled, UsageError, error_of
from roba.output.console import Console
from roba.output.progress import LiveLine, Progress
from roba.prompt.compose import PROMPT_LIMIT, Composer, Words, names_stdin
from roba.prompt.stdin import read_stdin
from roba.run.plan import Plan, make_plan
from roba.run.runner import Run
from roba.run.session import choose_session
from roba.system.process import Deadline, Tick


def ask(app: App, config: Config, words: list[str], alias: Alias | None) -> None:
    console, settings = app.console, config.settings
    delivery = Delivery(console, settings)
    plan = make_plan(config, _session(console, config), console.warn)
    deadline = Deadline(settings.count("timeout"))
    prompt = _compose(console, config, Words(words, alias), deadline)
    if settings.on("editor"):  # the time limit is not on the user's writing
        deadline = Deadline(settings.count("timeout"))
    if settings.on("dry_run"):
        _show_dry_run(app, plan.launch, prompt)
        return
    if settings.on("echo") and not console.quiet:
        console.note(f"{prompt}\n\n---\n")
    if settings.on("detach"):
        from roba.cli.ask.detach import detach

        progress: Progress = detach(console, settings, app.environ)
    else:
        progress = Progress(console, settings)
    _run(plan, prompt, progress, deadline, delivery)


def _session(console: Console, config: Config) -> Session:
    if not config.settings.on("pick"):
        return choose_session(config, console.warn)
    from roba.cli.ask.pick import pick_session

    return choose_session(config, console.warn, pick_session(console, config.environ))


def _compose(console: Console, config: Config, asked: Words, deadline: Deadline) -> str:
    settings, live = config.settings, LiveLine(console)

    def tick() -> None:
        live.tick()
        deadline.enforce()

    prompt = Composer(config, tick, console.warn).compose(_with_input(console, config, asked, tick))
    if not prompt:
        name = f"roba {asked.alias.name}" if asked.alias else "roba"
        how = " -c -p" if settings.text("continue") else ""
        raise UsageError(f'there is no prompt; give one, as in: {name}{how} "explain this"')
    return prompt


def _with_input(console: Console, config: Config, asked: Words, tick: Tick) -> Words:
    settings = config.settings
    if settings.on("editor"):
        from roba.cli.ask.editor import editor_for

        return asked._replace(edit=editor_for(console, config))
    if names_stdin(settings, asked) or not (console.has_keyboard or settings.on("no_stdin")):
        timeout = settings.count("stdin_timeout")
        read = partial(read_stdin, PROMPT_LIMIT, timeout, tick, console.note)
        return asked._replace(read_stdin=read)
    return asked


def _show_dry_run(app: App, launch: Launch, prompt: str) -> None:
    result = {
        "prompt": prompt,
        "argv": launch.argv(),
        "cwd": str(launch.settings.cwd),
        "system_prompt": launch.settings.text("system_prompt") or None,
        "append_system_prompt": launch.appended_system_prompt or None,
    }
    app.report(result, lambda: f"{prompt}\n\n---\n{shlex.join(launch.argv())}")


def _run(
    plan: Plan, prompt: str, progress: Progress, deadline: Deadline, delivery: Delivery
) -> None:
    run = Run(plan, progress, deadline)
    try:
        with progress.tracing(plan.config.settings.path("trace")):
            answer = run.execute(prompt)
    except (RobaError, Signalled) as failure:
        delivery.failure(error_of(failure), run.answer, progress)
        raise
    delivery.success(answer, progress)
