"""Turn a failed launch into an error. The events tell more than claude's exit status or prose."""

import os
import time

from roba.claude.approvals import waiting_error
from roba.claude.launch import Launch
from roba.claude.transcript import Transcript
from roba.claude.wire import Event, number
from roba.errors import (
    AuthError,
    BudgetError,
    PolicyError,
    RobaError,
    TurnLimitError,
    UnavailableError,
    UnusableError,
)
from roba.policy.decision import ToolCall
from roba.system.json_data import dict_at

_SIGN_IN = "Sign in with `claude auth login`, or fix ANTHROPIC_API_KEY."
_AUTH_REMEDIES = {
    "authentication_failed": _SIGN_IN,
    "oauth_org_not_allowed": _SIGN_IN,
    "cloud_credential_error": "Sign in to the cloud provider, or fix its credentials.",
    "account_on_hold": "Settle the hold on the account, or sign in to another.",
    "verification_required": "Verify the account, or sign in to another.",
}
_TRANSIENT_ERRORS = ("rate_limit", "server_error", "overloaded")
_LONG_WAIT_MS = 4000
_REMEDIES = {
    "model_not_found": "Choose another with --model.",
    "billing_error": "Add credit to the account.",
    "prompt_too_long": "Send less, or start a new session.",
    "blocking_limit": "Send less, or start a new session.",
}


def turn_limit(launch: Launch) -> TurnLimitError:
    """Return the error for a run that reached --max-turns."""
    return TurnLimitError(
        f"the turn cap of {launch.settings.max_turns} was reached; "
        "resume the session, split the task, or raise --max-turns"
    )


def budget_limit(launch: Launch) -> BudgetError:
    """Return the error for a run that reached --max-budget-usd."""
    return BudgetError(
        f"the spend cap of ${launch.settings.max_budget_usd:g} was reached; "
        "resume the session, or raise --max-budget-usd"
    )


def retry_failure(launch: Launch, retry: Event) -> RobaError | None:
    """Return an error if the run should stop at this API retry, else None.

    Claude would retry a bad key for three minutes. One retry lets it refresh a token.
    """
    status, no_retry = retry.get("error_status"), launch.settings.no_retry
    if remedy := _auth_remedy(retry.get("error"), status):
        attempt, wait_ms = number(retry.get("attempt")), number(retry.get("retry_delay_ms"))
        if no_retry or (attempt or 0) > 1 or (wait_ms or 0) > _LONG_WAIT_MS:
            problem = f"the API rejected the credentials ({status})" if status else None
            return AuthError(f"{problem or 'claude has no credentials that work'}. {remedy}")
    elif no_retry:
        return UnavailableError(f"the API failed ({status or 'no connection'}); try later")
    return None


def failure(
    launch: Launch, transcript: Transcript, status: int | None, stderr: str
) -> RobaError | None:
    """Return the error that a finished launch amounts to, or None if it succeeded."""
    result = transcript.result
    if result is None:
        return _rate_limit(transcript, "a usage limit was reached") or _crash(
            launch, status, stderr
        )
    subtype = result.get("subtype", "success")
    if subtype == "error_max_turns":
        return turn_limit(launch)
    if subtype == "error_max_budget_usd":
        return budget_limit(launch)
    if subtype == "success" and not result.get("is_error"):
        return _false_success(launch, transcript, result)
    if result.get("stop_reason") == "tool_deferred_unavailable":
        return RobaError(
            f"claude has no tool {dict_at(result, 'deferred_tool_use').get('name')} now, so the "
            "call still waits; approve it with the flags or the profile of the run that paused"
        )
    errors = "; ".join(map(str, result.get("errors") or []))
    message = str(result.get("result") or errors or subtype).strip()[:2000].rstrip(".")
    if subtype == "error_max_structured_output_retries":
        last_problem = message.rpartition("error: ")[2].removesuffix(". Submit it again")
        return UnusableError(f"the model ran out of tries at the schema. {last_problem}.")
    return _api_failure(transcript, result, message) or (
        RobaError(f"claude failed: {message}")
        if status
        else UnusableError(f"claude reported an error as its answer: {message}")
    )


def _false_success(launch: Launch, transcript: Transcript, result: Event) -> RobaError | None:
    """Return an error if claude reports success, but the model was not asked or did not finish."""
    if call := dict_at(result, "deferred_tool_use"):
        return waiting_error(
            ToolCall(str(call.get("name")), dict_at(call, "input"), transcript.cwd)
        )
    if result.get("num_turns") == 0:
        has_output = transcript.command_output and result.get("result")
        is_command = has_output or "local_command" in result or any(transcript.usage.tokens)
        if is_command and not (launch.is_verbatim or transcript.command_failed):
            return None
        said = str(result.get("result") or transcript.command_output or "it gave no reason")
        said = said.partition("\n\nOriginal prompt:")[0]
        reason = " ".join(said.partition(" IMPORTANT: ")[0].split())[:2000]
        return UnusableError(f"claude did not ask the model: {reason}")
    if result.get("terminal_reason") == "hook_stopped":
        return UnusableError("a claude hook stopped the run before its answer; see --safe-mode")
    if result.get("stop_reason") == "pause_turn":
        return UnusableError("the API paused the answer before its end; resume the session")
    return None


def _auth_remedy(kind: object, status: object) -> str | None:
    return _AUTH_REMEDIES.get(str(kind)) or (_SIGN_IN if status in (401, 403) else None)


def _api_failure(transcript: Transcript, result: Event, message: str) -> RobaError | None:
    """Return the error for a result that the API caused, or None if it has another cause."""
    kind, status = transcript.error_class, result.get("api_error_status")
    if result.get("stop_reason") == "refusal":
        return UnusableError(f"the API refused to answer: {message}")
    if kind == "max_output_tokens":
        return UnusableError("the answer kept passing the output token limit; ask for less")
    if remedy := _auth_remedy(kind, status):
        return AuthError(f"{message}. {remedy}")
    if status in (None, 429) and (limited := _rate_limit(transcript, message)):
        return limited
    if kind in _TRANSIENT_ERRORS or status in (408, 429, *range(500, 600)):
        return UnavailableError(f"{message}. Try later.")
    if remedy := _REMEDIES.get(kind or "") or _REMEDIES.get(str(result.get("terminal_reason"))):
        return RobaError(f"{message}. {remedy}")
    return RobaError(message) if status else None


def _rate_limit(transcript: Transcript, message: str) -> RobaError | None:
    """Return an error if the plan's usage limit was reached, with the time at which it resets."""
    # On extra usage, the plan's limit counts as rejected while requests go on.
    if transcript.rate_limit.get("status") != "rejected" or transcript.rate_limit.get(
        "isUsingOverage"
    ):
        return None
    if not (resets := number(transcript.rate_limit.get("resetsAt"))):
        return UnavailableError(f"{message}. Try later.")
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(resets))
    error = UnavailableError(f"{message}. Try after {when}.")
    error.details["resets_at"] = when
    return error


def _crash(launch: Launch, status: int | None, stderr: str) -> RobaError:
    """Return the error for a claude that exited without a result."""
    if launch.policy.mode == "bypassPermissions" and os.geteuid() == 0 and "root" in stderr:
        return PolicyError(
            "claude refuses to bypass its approvals (--full-auto) as root. Run as another user, "
            "use --writable and --allow-tool, or, in a throwaway container, set IS_SANDBOX=1."
        )
    ending = f"signal {-status}" if status and status < 0 else f"status {status}"
    message = f"claude ended with {ending} and no result" + (
        f": {stderr[-2000:]}" if stderr else ""
    )
    return RobaError(message) if status else UnusableError(message)
