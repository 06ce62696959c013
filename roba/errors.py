"""Every way in which roba fails. The exit code belongs to the type and names the remedy."""

import signal
from typing import Any


class RobaError(Exception):
    """Anything else."""

    kind = "other"
    exit_code = 1

    def __init__(self, message: str, *, see_also: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.see_also = see_also
        # What the run had produced when it failed.
        self.session_id: str | None = None
        self.cost_usd: float | None = None
        self.partial: str | None = None
        self.details: dict[str, Any] = {}


class AuthError(RobaError):
    """Sign in."""

    kind = "auth"
    exit_code = 2


class CheckError(RobaError):
    """The work was judged and failed."""

    kind = "check"
    exit_code = 3


class FindingsError(RobaError):
    """A review found a defect at or above the threshold."""

    kind = "findings"
    exit_code = 3


class TimeLimitError(RobaError):
    """Resume, or allow more time."""

    kind = "timeout"
    exit_code = 4


class TurnLimitError(RobaError):
    """The turn cap was reached: resume, or split the task."""

    kind = "turns"
    exit_code = 5


class UnusableError(RobaError):
    """The answer was empty, missed the schema, or was refused by the API."""

    kind = "unusable"
    exit_code = 6


class BudgetError(RobaError):
    """The spend cap was reached."""

    kind = "budget"
    exit_code = 7


class UsageError(RobaError):
    """Fix the command."""

    kind = "usage"
    exit_code = 64


class UnavailableError(RobaError):
    """A rate limit, an overload or the network: try later."""

    kind = "unavailable"
    exit_code = 75


class PolicyError(RobaError):
    """Untrusted config, a policy that cannot be enforced, or a denial that counts as failure."""

    kind = "policy"
    exit_code = 77


class ConfigError(RobaError):
    """Fix the named file, variable or agent."""

    kind = "config"
    exit_code = 78


class CancelledError(RobaError):
    """A signal ended the run."""

    kind = "cancelled"

    def __init__(self, signal_number: int) -> None:
        super().__init__(f"cancelled by {signal.Signals(signal_number).name}")
        self.exit_code = 128 + signal_number


class Signalled(BaseException):
    """Raised by a signal handler. No `except Exception` can swallow it on its way out."""

    def __init__(self, signal_number: int) -> None:
        self.error = CancelledError(signal_number)


def error_of(failure: RobaError | Signalled) -> RobaError:
    return failure.error if isinstance(failure, Signalled) else failure


def conflict(flag: str, other: str) -> UsageError:
    return UsageError(f"{flag} and {other} conflict; pass one of them")
