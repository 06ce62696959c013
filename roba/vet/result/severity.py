"""One scale, with two sets of names: CRITICAL to INFO, and the priorities P0 to P4."""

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
        return self.priority <= threshold.priority


def parse_severity(name: Any) -> Severity:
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
