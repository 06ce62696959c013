"""The text that `--dry-run` prints."""

from roba.text import counted, dollars, short_count, table
from roba.vet.result.plan import Plan, PlannedFile


def describe_plan(plan: Plan) -> str:
    """Render a plan as tables of its files and its passes, and a summary."""
    if not (plan.files or plan.passes):
        return f"Nothing to review since {plan.base_name}."
    files = [("FILE", "LINES", "BATCH"), *(_row(plan, file) for file in plan.files)]
    passes = [
        (p.role, p.model, p.batch or "", short_count(p.input_tokens), dollars(p.cost_usd))
        for p in plan.passes
    ]
    heading = ("ROLE", "MODEL", "BATCH", "TOKENS", "COST")
    sections = [
        table(files, right=(1,)) if plan.files else "",
        table([heading, *passes], right=(3, 4)) if passes else "",
        f"Rules: {', '.join(plan.rules)}" if plan.rules else "",
        _summary(plan),
    ]
    return "\n\n".join(filter(None, sections))


def _row(plan: Plan, file: PlannedFile) -> tuple[str, int | str, str]:
    if file.skipped:
        return file.path, "", f"skipped: {file.skipped}"
    numbers = (str(n) for n, batch in enumerate(plan.batches, 1) if file.path in batch.files)
    return file.path, file.changed_lines, ", ".join(numbers)


def _summary(plan: Plan) -> str:
    files = counted(sum(not file.skipped for file in plan.files), "file")
    batches = "1 batch" if len(plan.batches) == 1 else f"{len(plan.batches)} batches"
    tokens = f"{short_count(plan.input_tokens)} tokens in and {short_count(plan.output_tokens)} out"
    later = "".join(f", the {role}" for role in plan.later_roles)
    return (
        f"{files} in {batches}, since {plan.base_name}. No request was made.\n"
        f"Estimated cost {dollars(plan.cost_usd, plan.cost_is_partial)}, for about {tokens}.\n"
        f"Not counted: further turns of a pass{later}."
    )
