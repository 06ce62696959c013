"""The report formats: each renders a review as text."""

from collections.abc import Callable

from roba.output import envelope
from roba.vet.reports.github import workflow_commands
from roba.vet.reports.markdown import markdown
from roba.vet.reports.rdjson import rdjson
from roba.vet.reports.sarif import sarif
from roba.vet.result.review import Review

FORMATS: dict[str, Callable[[Review], str]] = {
    "markdown": markdown,
    "json": lambda review: envelope.dumps(envelope.success(review.model_dump(mode="json"))),
    "sarif": lambda review: envelope.dumps(sarif(review)),
    "rdjson": lambda review: envelope.dumps(rdjson(review)),
    "github": workflow_commands,
}
