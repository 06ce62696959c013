"""A small change with a defect in it, and what scripted reviewers say of it."""

import re
from dataclasses import replace

from tests.support.model import call

BEFORE = """\
def mean(values):
    if not values:
        return 0
    return sum(values) / len(values)
"""
AFTER = "def mean(values):\n    total = sum(values)\n    return total / len(values)\n"
QUOTE = "    return total / len(values)"
FIX = "    return total / len(values) if values else 0"
GUARD = {"file": "report.py", "code_quote": "    assert rows"}

_OPENINGS = {
    "verifier": "Another reviewer claims",
    "coordinator": "You lead a code review",
    "judge": "You hear the appeals",
    "behavior_state_data": "### Behaviour and contracts",
    "failure_concurrency_lifecycle": "### Reliability and operations",
    "security_contracts": "### Security and trust boundaries",
}


def make_change(roba):
    """A branch with one commit that edits `stats.py`."""
    roba.write("stats.py", BEFORE)
    roba.write("report.py", "def report(rows):\n    assert rows\n    return mean(rows)\n")
    roba.commit()
    roba.git("switch", "--quiet", "--create", "feature")
    roba.write("stats.py", AFTER)
    roba.commit()


def claim(**changes):
    fields = {
        "reasoning": "private train of thought",
        "title": "Empty input divides by zero",
        "description": "`mean([])` raises ZeroDivisionError; it returned 0.",
        "severity": "HIGH",
        "confidence": 0.9,
        "file": "stats.py",
        "lines": [3, 3],
        "code_quote": QUOTE,
        "fixed_code": FIX,
    }
    return {key: value for key, value in (fields | changes).items() if value is not None}


def found(*claims):
    return {"findings": list(claims)}


def ruled(status="confirmed", **more):
    return {"reasoning": "I followed the path.", "status": status, **more}


def use(tool, arguments=None, **details):
    """A call of one of roba's tools, under whatever prefix the runner gave it."""

    def reply(request):
        name = next((name for name in request.tools if re.sub(".*__", "", name) == tool), tool)
        return replace(call(name, **(arguments or {})), **details)

    return reply


def submit(output, **details):
    return use("submit", output, **details)


def role_of(request):
    return next((role for role, words in _OPENINGS.items() if words in request), "finder")


def cast(model, **scripts):
    """Each role gives its own replies in order, and repeats the last."""
    scripts = {role: each if isinstance(each, list) else [each] for role, each in scripts.items()}

    def reply(request):
        replies = scripts[role_of(request)]
        next_ = replies.pop(0) if len(replies) > 1 else replies[0]
        return next_(request) if callable(next_) else next_

    model.script(reply)


def asked(model, role):
    return [request for request in model.requests if role_of(request) == role]
