"""Work whose input bill the tests pin and `make bench ONLY=tokens` reports."""

from tests.support.changes import make_large_change
from tests.support.model import say
from tests.support.reviews import role_of, submit

ITEMS = [f"item-{number:02}" for number in range(12)]
FIX = "Fix <{{item}}>"
GUIDE = "".join(f"{n:04} A rule of the guide, which every input is held to.\n" for n in range(1125))
"""63 kB."""


def make_project(roba):
    """A repository with a CLAUDE.md of 10 kB, and the guide."""
    roba.write(
        "CLAUDE.md", "".join(f"{n:03} A note on how this project works.\n" for n in range(263))
    )
    roba.write("guide.md", GUIDE)
    roba.commit()


def is_priming(bill):
    return "only fills a cache" in bill.request


def batch(roba, *flags, items=ITEMS, **details):
    """Run a batch, and return its outcome, all its bills, and those of its own runs."""
    roba.model.bills.clear()
    done = roba("batch", *flags, FIX, stdin="\n".join(items), **details).ok
    bills = list(roba.model.bills)
    return done, bills, [bill for bill in bills if not is_priming(bill)]


def make_reviewed_change(roba):
    """A change with about 60 kB of diff. Returns a claim about each of its first three files."""
    names = make_large_change(roba, files=12, size=60_000)[:3]
    claim = {"reasoning": "", "description": "It is wrong.", "severity": "HIGH", "confidence": 0.9}
    return [
        claim
        | {"title": name, "file": name, "lines": [1, 1], "code_quote": line, "fixed_code": "x"}
        for name in names
        for line in (roba.project / name).read_text().splitlines()[:1]
    ]


def review(roba, claims, *flags, **details):
    """Review the change, with every role agreeing, and return the outcome and bills by role."""
    kept = [{"candidate": f"C{n}", "action": "keep", "explanation": "Yes."} for n in range(1, 20)]
    outputs = {
        "finder": {"findings": claims},
        "verifier": {"reasoning": "Yes.", "status": "confirmed"},
        "coordinator": {"decisions": kept},
    }

    def stage(request):
        return role if (role := role_of(request)) in outputs else "finder"

    roba.model.bills.clear()
    roba.model.script(lambda request: submit(outputs[stage(request)])(request))
    done = roba("vet", "--task", "The author's own words", *flags, **details).ok
    roba.model.script(say("scripted answer"))
    bills = roba.model.bills
    return done, {role: [b for b in bills if stage(b.request) == role] for role in outputs}


def on_protocol(roba, protocol):
    """Send every role to the scripted model in this protocol, or else leave them to claude."""
    if protocol != "claude":
        roba.user_config(f"""
            [inference.scripted]
            protocol = "{protocol}"
            model = "scripted"
            endpoint = "{roba.model.url}/v1"
            api_key_env = "ANTHROPIC_API_KEY"
            [vet.roles.default]
            profile = "scripted"
        """)
