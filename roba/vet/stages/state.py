"""One review under way: what both of its shapes start from, and what they fill in."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from roba.vet.change.selection import Change
from roba.vet.config.options import Options
from roba.vet.config.roles import Seat, Seats
from roba.vet.passes.batches import Batch, plan_batches
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import Job, Pass, Passes, Timing
from roba.vet.passes.tools import Navigator
from roba.vet.result.coverage import Gap
from roba.vet.result.finding import Claim, Dropped, Finding, ModelOutput, RawClaim
from roba.vet.runners.task import Tool, ToolError, TooLongError, parse_said, schema_of
from roba.vet.stages.grounding import ground_all

_HALVINGS = 4


class Proposal(ModelOutput):
    findings: list[RawClaim]
    summary: str = ""
    """In a sentence or two, what you examined and what you could not."""


@dataclass
class Search:
    """One model looking for defects. What it reports on the way outlives a failure."""

    job: Job[Proposal]
    saved: list[Any]
    outcome: Pass[Proposal] = field(init=False)

    @property
    def claims(self) -> list[Any]:
        submitted = self.outcome.output.findings if self.outcome.output else []
        return [claim for claim in self.saved if claim not in submitted] + submitted


@dataclass
class ReviewState:
    options: Options
    change: Change
    seats: Seats
    prompter: Prompter
    passes: Passes
    notes: list[str]
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    prompts_used: dict[str, None] = field(default_factory=dict)
    parts_read: dict[str, list[Gap | None]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        self.navigator = Navigator(self.change)

    def instructions(self, name: str, **facts: Any) -> str:
        self.prompts_used[name] = None
        return self.prompter.instructions(name, **facts)

    def search(self, seat: Seat, name: str, prompt: str, explores: bool, **facts: Any) -> Search:
        saved: list[Any] = []

        def save(claim: Any) -> str:
            parse_said(Claim, claim)
            saved.append(claim)
            return "Saved."

        def objection(proposal: Proposal) -> str | None:
            faults = []
            for number, claim in enumerate(proposal.findings, 1):
                try:
                    save(claim)  # the next submission may have only the mended ones
                except ToolError as problem:
                    faults.append(f"Finding {number} does not meet the schema: {problem}.")
            return " ".join(faults) or None

        about = "Save one finding now, so that it is kept even if you are cut short."
        tools = [*self.navigator.tools(), Tool("report_finding", about, schema_of(Claim), save)]
        instructions = self.instructions(name, can_explore=explores, can_save=explores, **facts)
        job = Job(seat, instructions, prompt, Proposal, tools if explores else (), objection)
        return Search(job, saved)

    def run_searches(self, searches: Sequence[Search], timing: Timing, at_once: int = 0) -> None:
        outcomes = self.passes.run([search.job for search in searches], timing, at_once)
        for search, outcome in zip(searches, outcomes, strict=True):
            search.outcome = outcome

    def search_batches(
        self, searches_of: Callable[[Batch], list[Search]], timing: Timing
    ) -> dict[Batch, list[Search]]:
        """A batch that is too long for a model is halved, and tried again."""
        options, room = self.options, self.options.max_prompt_bytes
        limits = min(options.diff_bytes, room * 3 // 5), min(options.context_bytes, room // 5)
        batches, done = plan_batches(self.change.readable, *limits), {}
        for halvings_left in range(_HALVINGS, -1, -1):
            planned = {batch: searches_of(batch) for batch in batches}
            at_once = max(map(len, planned.values()), default=0)
            self.run_searches([each for some in planned.values() for each in some], timing, at_once)
            batches = []
            for batch, searches in planned.items():
                failed = [search.outcome for search in searches if search.outcome.error]
                too_long = any(isinstance(outcome.error, TooLongError) for outcome in failed)
                if too_long and halvings_left and not any(search.claims for search in searches):
                    batches += batch.halved()
                    for outcome in failed:
                        outcome.is_superseded = True
                else:
                    done[batch] = searches
        if len(done) > 1:
            self.notes.append(f"the change was read in {len(done)} batches, each on its own")
        return done

    def mark_read(self, batch: Batch, gap: Gap | None) -> None:
        for part in batch.parts:
            self.parts_read[part.file.path].append(
                gap or (Gap.LONG_LINE if part.has_cut_line else None)
            )

    def ground(self, claims: Iterable[Any], stage: str) -> list[Finding]:
        """A claim that is made again, as when a saved one is submitted, counts once."""
        findings, rejected = ground_all(self.change, claims, stage)
        self.dropped += rejected
        return list({finding.identity: finding for finding in findings}.values())
