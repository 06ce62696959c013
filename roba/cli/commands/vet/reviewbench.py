"""`roba vet reviewbench`."""

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.errors import ConfigError
from roba.output import envelope
from roba.system.files import require_writable, write_text
from roba.vet.integrations.reviewbench import BenchmarkCase
from roba.vet.pipeline import review
from roba.vet.reports.wording import headline


@click.command(cls=VerbCommand)
@click.pass_obj
def command(app: App) -> None:
    """Act as a ReviewBench agent, set up by its RB_* variables."""
    console, case = app.console, BenchmarkCase.read(app.environ)
    inputs = case.inputs
    for key, value in case.settings:  # the benchmark flags a setting that is not echoed
        console.print(
            f"RB_CONFIG_{key.upper()}={app.environ.get(f'RB_CONFIG_{key.upper()}') or value or ''}"
        )
    require_writable(inputs.out, ConfigError)
    result = review(
        case.options(),
        cwd=inputs.repo,
        environ=case.environment(app.environ),
        on_pass=lambda done: console.note(f"{done.role} ({done.model}): {done.error or 'ok'}"),
    )
    console.print(headline(result))
    # One pull request that keeps failing voids the whole run, so a part is handed in. Where no
    # pass worked, an empty list would call the change clean.
    if not any(each.status == "ok" for each in result.passes):
        result.raise_for_status()
    write_text(inputs.out, envelope.dumps(case.output(result)) + "\n")
