"""The severity scale, named CRITICAL to INFO, or as the priorities P0 to P4."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema


class Severity(StrEnum):
    CRITICAL = "CRITICAL"
    HIGH = "HIGH"
    MEDIUM = "MEDIUM"
    LOW = "LOW"
    INFO = "INFO"

    @property
    def priority(self) -> int:
        return list(Severity).index(self)

    def reaches(self, threshold: "Severity") -> bool:
        """Return whether this is `threshold` or worse."""
        return self.priority <= threshold.priority


def parse_severity(name: Any) -> Severity:
    """Parse a severity's name or priority, such as `high`, `P1` or `1`."""
    word = str(name).strip().upper()
    for severity in Severity:
        if word in (severity, f"P{severity.priority}", str(severity.priority)):
            return severity
    raise ValueError(f"use one of {', '.join(Severity)}, or P0 to P4")


AnySeverity = Annotated[
    Severity,
    BeforeValidator(parse_severity),
    WithJsonSchema({"type": "string", "enum": [str(severity) for severity in Severity]}),
]
