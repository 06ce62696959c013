"""`roba vet post`."""

from typing import TYPE_CHECKING, Any

import click

from roba.cli.app import App
from roba.cli.args.flags import VerbCommand
from roba.config.settings import Settings
from roba.errors import UsageError
from roba.system.urls import is_exposed
from roba.text import counted
from roba.vet.change.repository import GitRepository
from roba.vet.config.options import flag_of
from roba.vet.field_types import checked
from roba.vet.posting.target import TargetOptions, find_target
from roba.vet.records.history import review_named
from roba.vet.records.store import RecordStore

if TYPE_CHECKING:
    from roba.vet.posting.post import Posted

_METAVARS = {"pr": "N", "repo": "OWNER/NAME", "api_url": "URL"}
_FLAGS = [
    click.Option([flag_of(key)], metavar=_METAVARS.get(key, "NAME"), help=field.description)
    for key, field in TargetOptions.model_fields.items()
]


@click.command(cls=VerbCommand, settings=[Settings.json], params=[*_FLAGS])
@click.argument("run", required=False)
@click.pass_obj
def command(app: App, /, run: str | None, **typed: Any) -> None:
    """Put a review on a pull request, on GitHub, Gitea or Forgejo.

    RUN is a recorded run or the file of a JSON report; by default, this branch's latest run.
    One summary is kept up to date, and no inline comment is repeated. The token is GITHUB_TOKEN,
    GH_TOKEN, GITEA_TOKEN or FORGEJO_TOKEN. Exit 0 means posted, whatever the review found.
    """
    from roba.vet.posting.post import forge_of, post
    from roba.vet.posting.source import latest_review

    warn = app.console.warn
    wanted = checked(TargetOptions, typed, lambda path: flag_of(path[0]), UsageError)
    target = find_target(wanted, app.environ)
    if is_exposed(url := target.access.url or ""):
        warn(f"{url} is not encrypted, and gets {target.access.source}")
    store = RecordStore(app.environ, warn)
    if run is None or run.strip().lower() == "latest":
        review = latest_review(store, GitRepository(app.cwd, app.environ), forge_of(target, warn))
    else:
        review = review_named(run, store, None)
    posted = post(review, target, warn)
    if posted.head_moved:
        warn(f"the head of {target} is not the commit that was reviewed; review it again")
    app.report(posted._asdict(), lambda: _describe(posted))


def _describe(posted: "Posted") -> str:
    if posted.summary == "newer":
        return f"nothing was posted: {posted.pull_request} has a newer summary\n{posted.url}"
    return (
        f"{posted.pull_request}: summary {posted.summary}; "
        f"{counted(posted.inline, 'new inline comment')}, {posted.already_posted} posted before, "
        f"{posted.in_summary} in the summary alone\n{posted.url}"
    )
