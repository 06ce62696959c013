"""Simulated bills for input tokens, against the same prompts at full price."""

import contextlib
import tempfile
from pathlib import Path

from tests.bench.measure import report
from tests.support import bills
from tests.support.billing import BillingModel, ratio
from tests.support.sandbox import Sandbox

_LATENCY_SECONDS = 2


@contextlib.contextmanager
def fresh():
    """A project whose server has an empty cache, and must refuse no request."""
    with tempfile.TemporaryDirectory() as folder, BillingModel(_LATENCY_SECONDS) as model:
        yield Sandbox(Path(folder), model)
        assert not model.refusals, model.refusals


def show(work, paid, prompts=None, most=None):
    details = f"{sum(bill.billed for bill in paid):9,.0f} tokens billed in {len(paid)} requests"
    if most:
        report(work, ratio(paid, prompts), most, details)
    else:
        print(f"{work:52} {ratio(paid, prompts):7.2f}  {'':20}  {details}", flush=True)


def in_shell(work, script):
    with fresh() as roba:
        bills.make_project(roba)
        roba.write("items.txt", "\n".join(bills.ITEMS))
        assert roba.shell(script).ok
        show(work, roba.model.bills)


def session():
    for name, program in (("roba", "roba --no-stdin"), ("bare claude -p", "claude -p")):
        first = f'{program} "$(cat guide.md)"'
        in_shell(f"a session of 5 runs, {name}", first + f"; {program} 'Go on' -c" * 4)


def batch():
    for work, flags, bare_flags, most in (
        ("a batch of 12", (), "", 0.35),
        ("a batch of 12 with -w", ("--writable", "-w"), "-w %", None),
    ):
        with fresh() as roba:
            bills.make_project(roba)
            show(work, *bills.batch(roba, "--prepend", "guide.md", *flags)[1:], most)
        each = f"(cat guide.md; echo; echo 'Fix <%>') | claude -p {bare_flags}"
        in_shell("  bare claude -p under xargs -P 4", f'xargs -P 4 -I % sh -c "{each}" < items.txt')
    with fresh() as roba:
        bills.make_project(roba)
        show("a batch of 12 that shares only CLAUDE.md", *bills.batch(roba)[1:])


def reviews():
    for protocol in ("claude", "anthropic"):
        for work, flags in (("a plain review", ()), ("the panel", ("--panel",))):
            with fresh() as roba:
                claims = bills.make_reviewed_change(roba)
                bills.on_protocol(roba, protocol)
                by_role = bills.review(roba, claims, *flags)[1]
                show(f"{work}, {protocol} protocol", roba.model.bills)
                if flags:
                    show("  its three lenses", by_role["finder"], most=0.6)
                else:
                    show("  its three verifiers", by_role["verifier"])


def main():
    print("Simulated input bills, against the same prompts at full price")
    session()
    batch()
    reviews()


if __name__ == "__main__":
    main()
