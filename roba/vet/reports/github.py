"""The `github` format: workflow commands, which annotate a pull request without a token."""

from collections.abc import Iterator

from roba.text import printable
from roba.vet.reports import wording
from roba.vet.result.review import Review

_MESSAGE_LENGTH = 4000


def workflow_commands(review: Review) -> str:
    return "\n".join(_commands(review))


def _commands(review: Review) -> Iterator[str]:
    """Yield the commands, most important first, since GitHub shows ten of each level a step."""
    if review.failure:
        yield _command("error", review.failure.message, title="roba vet is incomplete")
    for caution in wording.cautions(review):
        title = "roba vet is degraded" if caution == wording.degradation(review) else "roba vet"
        yield _command("warning", caution, title=title)
    unread = "".join(f"\n{file.path}: {file.reason}" for file in review.coverage if file.reason)
    yield _command("notice", wording.headline(review) + unread, title="roba vet")
    for finding in review.findings:
        level = wording.level(finding)
        yield _command(
            "notice" if finding.is_excused or level == "note" else level,
            f"{finding.description}\n({', '.join(wording.remarks(finding))})",
            file=finding.file,
            line=finding.start_line,
            endLine=finding.end_line,
            title=f"{finding.severity}: {finding.title}",
        )


def _command(level: str, message: str, **properties: object) -> str:
    pairs = (
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{level} {','.join(pairs)}::{_escaped(message[:_MESSAGE_LENGTH])}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
