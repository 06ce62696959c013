"""The state of a review in progress, which every stage reads and adds to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from roba.prompt.framing import joined
from roba.vet.change.diff import FileDiff
from roba.vet.change.selection import Change
from roba.vet.config.options import Options
from roba.vet.config.roles import Seat, Seats
from roba.vet.config.tables import VetConfig
from roba.vet.passes.batches import DiffBatch, batches_of
from roba.vet.passes.prompting import Prompter
from roba.vet.passes.scheduler import Pass, PassRequest, PassScheduler, StageLimits
from roba.vet.passes.tools import SnapshotTools
from roba.vet.result.coverage import SkipReason
from roba.vet.result.finding import Claim, Dropped, Finding, ModelOutput, RawClaim
from roba.vet.runners.task import Tool, ToolError, TooLongError, schema_of
from roba.vet.stages.claims import Claims
from roba.vet.stages.grounding import ground
from roba.vet.stages.prior_reviews import PriorReviews

_HALVINGS = 4


class Proposal(ModelOutput):
    findings: list[RawClaim]
    summary: str = ""
    """In a sentence or two, what you examined and what you could not."""


@dataclass
class DefectSearch:
    """One pass that looks for defects. Claims that it saves on the way survive its failure."""

    job: PassRequest[Proposal]
    said: Claims
    outcome: Pass[Proposal] = field(init=False)

    @property
    def claims(self) -> list[Any]:
        """All the raw claims of the search, saved on the way or submitted at its end."""
        return self.said.final(self.outcome.output.findings if self.outcome.output else [])


@dataclass
class ReviewState:
    """A review's inputs, and the findings, dropped claims and coverage gathered so far."""

    options: Options
    config: VetConfig
    change: Change
    prior: PriorReviews
    seats: Seats
    prompter: Prompter
    passes: PassScheduler
    notes: list[str]
    searches: dict[DiffBatch, list[DefectSearch]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    prompts_used: dict[str, None] = field(default_factory=dict)
    parts_read: dict[str, list[SkipReason | None]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def __post_init__(self) -> None:
        self.snapshot_tools = SnapshotTools(self.change)

    def instructions(self, name: str, **facts: Any) -> str:
        """Render the named system prompt with the team's rules, and record that it was used."""
        self.prompts_used[name] = None
        return self.prompter.instructions(name, self.change.rules.texts, **facts)

    def batches(self) -> list[DiffBatch]:
        """Split the diffs that still need reading into batches."""
        return batches_of(self.change, self.options, self.prior.unread)

    @property
    def parts_sent(self) -> list[FileDiff]:
        """The pieces of the diff that were sent to a model."""
        jobs = {
            id(each.job) for each in self.passes.all if each.was_sent and not each.is_superseded
        }
        sent = (b for b, some in self.searches.items() if any(id(s.job) in jobs for s in some))
        return [part.file for batch in sent for part in batch.parts]

    def search(
        self, seat: Seat, name: str, prompt: str, explores: bool, **facts: Any
    ) -> DefectSearch:
        """Build a search with the system prompt `name`. It gets tools if it `explores`."""
        said = Claims(self.change, wants_fix=not self.options.panel)

        def save(claim: Any) -> str:
            if complaint := said.take([claim]):
                raise ToolError(f"{complaint} Report it again.")
            return "Saved."

        def objection(proposal: Proposal) -> str | None:
            return said.take(proposal.findings)

        about = "Save one finding now, so that it is kept even if you are cut short."
        tools = [
            *self.snapshot_tools.tools(),
            Tool("report_finding", about, schema_of(Claim), save),
        ]
        if closing := self.prompter.closing(name, facts.get("lens", "")):
            prompt, facts = joined([prompt, closing]), facts | {"has_closing": True}
        instructions = self.instructions(name, can_explore=explores, can_save=explores, **facts)
        job = PassRequest(
            seat, instructions, prompt, Proposal, tools if explores else (), objection
        )
        return DefectSearch(job, said)

    def run_searches(
        self, searches: Sequence[DefectSearch], stage_limits: StageLimits, at_once: int = 0
    ) -> None:
        """Run the searches in parallel, and store each one's outcome on it."""
        outcomes = self.passes.run([search.job for search in searches], stage_limits, at_once)
        for search, outcome in zip(searches, outcomes, strict=True):
            search.outcome = outcome

    def search_batches(
        self, searches_of: Callable[[DiffBatch], list[DefectSearch]], stage_limits: StageLimits
    ) -> dict[DiffBatch, list[DefectSearch]]:
        """Run the searches of every batch. A batch too long for a model is halved and retried."""
        batches, done = self.batches(), {}
        for halvings_left in range(_HALVINGS, -1, -1):
            planned = {batch: searches_of(batch) for batch in batches}
            self.searches |= planned
            everyone = [search for some in planned.values() for search in some]
            self.run_searches(everyone, stage_limits, max(map(len, planned.values()), default=0))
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

    def mark_read(self, batch: DiffBatch, skip_reason: SkipReason | None) -> None:
        """Record a batch's files as read, or as unread for `skip_reason`."""
        for part in batch.parts:
            self.parts_read[part.file.path].append(
                skip_reason or (SkipReason.LONG_LINE if part.has_cut_line else None)
            )

    def ground(self, claims: Iterable[Any], stage: str) -> list[Finding]:
        """Turn raw claims into findings, and record those dropped. Repeats count once, at worst."""
        results = [ground(self.change, claim, stage) for claim in claims]
        self.dropped += [result for result in results if isinstance(result, Dropped)]
        kept: dict[tuple[str, int, str], Finding] = {}
        for finding in (result for result in results if isinstance(result, Finding)):
            if finding.rank <= kept.get(finding.identity, finding).rank:
                kept[finding.identity] = finding
        return list(kept.values())
