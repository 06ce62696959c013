"""Every way in which roba fails. The exit code belongs to the type and names the remedy."""

import signal
from typing import Any


class RobaError(Exception):
    """The base of roba's errors, and itself any failure that has no type of its own."""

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
    """A credential is missing or was rejected: sign in."""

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
    """The time limit passed: resume, or allow more time."""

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


class ApprovalError(RobaError):
    """A call waits for a person: resume the session with `--approve` or `--reject`."""

    kind = "approval"
    exit_code = 8

    @property
    def pending(self) -> dict[str, Any]:
        """The call that waits: its `tool` and its `input`."""
        return dict(self.details["pending"])


class UsageError(RobaError):
    """The command line or the call's arguments are wrong: fix them."""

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
    """A config file, a variable or an agent is wrong: fix the one that the message names."""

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
    """Return the RobaError to report for an error or a signal."""
    return failure.error if isinstance(failure, Signalled) else failure


def conflict(flag: str, other: str) -> UsageError:
    """Return the error for two flags that cannot be used together."""
    return UsageError(f"{flag} and {other} conflict; pass one of them")
