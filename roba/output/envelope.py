"""The versioned JSON that scripts read."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from roba.errors import RobaError
from roba.run.answer import is_refusal

if TYPE_CHECKING:
    from roba.run.answer import Answer

VERSION = 1

_ALWAYS_PRESENT = {
    "result": "",
    "session_id": "",
    "total_cost_usd": None,
    "duration_ms": None,
    "num_turns": None,
    "is_error": False,
}
# JSON leaves these unescaped, but a terminal obeys them.
_UNSAFE = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def dumps(value: Any, indent: int | None = 2) -> str:
    """Return JSON that is safe to print on a terminal."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def success(result: Any) -> dict[str, Any]:
    return {"version": VERSION, "result": result}


def of_result(result: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Return the envelope for claude's result object, with `own` added to it as `roba`."""
    fields = _ALWAYS_PRESENT | {"total_cost_usd": result.get("cost_usd")} | dict(result)
    fields.pop("cost_usd", None)
    return success(fields | {"roba": own}) | {"refusal": is_refusal(str(fields["result"]))}


def of_answer(answer: "Answer") -> dict[str, Any]:
    """Return the envelope of a run that succeeded."""
    own = {
        "cost_usd": answer.cost_usd,
        "usage": answer.usage.tokens.by_kind(),
        "model": answer.model,
        "auth_source": answer.auth_source,
        "denials": [denial.as_json() for denial in answer.denials],
        "warnings": answer.warnings,
        "checks": [check._asdict() for check in answer.checks],
        "confinement": answer.confinement,
    }
    if answer.changes is not None:
        own["changes"] = answer.changes.as_json()
    if answer.sandbox:
        own["sandbox"] = answer.sandbox
    if answer.replay:
        own["replay"] = answer.replay
    return of_result(answer.result, own)


def of_error(error: RobaError, warnings: Sequence[str] = ()) -> dict[str, Any]:
    """Return the envelope of a failure."""
    fields = {
        "kind": error.kind,
        "message": str(error),
        "exit_code": error.exit_code,
        "chain": [str(error)],
        "session_id": error.session_id,
        "cost_usd": error.cost_usd,
        "partial": error.partial,
    }
    optional = {"see_also": error.see_also, "warnings": warnings, **error.details}
    return {"version": VERSION, "error": fields | {k: v for k, v in optional.items() if v}}
