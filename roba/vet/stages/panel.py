"""The second shape: three lenses, a coordinator and a judge."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import ValidationError

from roba.vet.config.options import LENSES
from roba.vet.field_types import FOLDED, Share
from roba.vet.passes.batches import Batch
from roba.vet.passes.prompting import case_of
from roba.vet.passes.scheduler import Allowance, Job, Pass
from roba.vet.result.finding import (
    Dropped,
    Evidence,
    Finding,
    ModelOutput,
    Quote,
    RawClaim,
    Verdict,
    dropped,
    inline,
)
from roba.vet.result.severity import AnySeverity
from roba.vet.stages.claims import Claims
from roba.vet.stages.grounding import evidence_in
from roba.vet.stages.state import Proposal, ReviewState, Search

_WRAP_UP_SECONDS = 120
Candidates = Mapping[str, Finding]
Ground = Callable[[Any], Evidence | None]


class Assessment(ModelOutput):
    candidate: str
    """Its id."""
    explanation: str
    severity: AnySeverity | None = None
    confidence: Share | None = None


class Decision(Assessment):
    action: Annotated[Literal["keep", "merge", "drop"], FOLDED]
    into: str | None = None
    """For a merge, the id of the candidate that you keep."""
    reason: Literal["disproved", "speculative", "deterministic_ci", "below_bar"] | None = None
    """For a drop."""
    counter_evidence: Annotated[Any, inline(Quote)] = None
    """For `disproved`, the code that makes the candidate false."""


class Appeal(Assessment):
    restore: bool


class Coordination(ModelOutput):
    decisions: list[Annotated[Any, inline(Decision)]]
    findings: list[RawClaim] = []
    """Defects that no candidate names."""
    summary: str = ""
    """Your view of the change as a whole, in a sentence or two."""


class Judgement(ModelOutput):
    appeals: list[Annotated[Any, inline(Appeal)]]


A = TypeVar("A", bound=Assessment)


def by_candidate(shape: type[A], raw: list[Any]) -> dict[str, A]:
    """One that is malformed costs the others nothing."""
    valid: dict[str, A] = {}
    for item in raw:
        with contextlib.suppress(ValidationError):
            assessment = shape.model_validate(item)
            valid.setdefault(assessment.candidate.strip().upper(), assessment)
    return valid


class Settlement:
    """Every candidate ends up kept, merged or dropped. Where a decision is at fault, kept."""

    def __init__(self, candidates: Candidates, raw: list[Any], ground: Ground) -> None:
        self._candidates, self._ground = candidates, ground
        self._decisions = by_candidate(Decision, raw)
        self.faults = {name: fault for name in candidates if (fault := self._fault(name))}

    def kept(self, model: str) -> Iterator[Finding]:
        for name in self._candidates:
            if name in self.faults:
                why = f"Kept because the coordinator's decision {self.faults[name]}."
                verdict = Verdict(status="insufficient_context", reasoning=why, verifier=model)
                yield self._with_duplicates(name).but(verdict=verdict)
            elif self._decisions[name].action == "keep":
                yield upheld(self._with_duplicates(name), self._decisions[name], model)

    def merged(self) -> Iterator[Dropped]:
        for name, decision in self._sound("merge"):
            into = self._candidates[self._target(name) or name].id
            finding, why = self._candidates[name], decision.explanation
            yield dropped(finding, "duplicate", why, "coordinator", merged_into=into)

    def drops(self) -> dict[str, Dropped]:
        return {
            name: dropped(
                self._with_duplicates(name),
                decision.reason or "",
                decision.explanation,
                "coordinator",
                counter_evidence=self._ground(decision.counter_evidence),
            )
            for name, decision in self._sound("drop")
        }

    def _sound(self, action: str) -> Iterator[tuple[str, Decision]]:
        for name in self._candidates:
            if name not in self.faults and self._decisions[name].action == action:
                yield name, self._decisions[name]

    def _fault(self, name: str) -> str | None:
        if not (decision := self._decisions.get(name)):
            return "is missing or malformed"
        if decision.action == "merge" and not self._target(name):
            return "merges it into no other candidate"
        if decision.action != "drop":
            return None
        if not (decision.reason and decision.explanation.strip()):
            return "drops it without a reason"
        if decision.reason == "disproved" and not self._ground(decision.counter_evidence):
            return "calls it disproved, but quotes no code that is in the repository"
        return None

    def _target(self, name: str) -> str | None:
        """Where a chain of merges ends. None for a circle, or an unknown id."""
        for _ in self._candidates:
            decision = self._decisions.get(name)
            if name in self._candidates and not (decision and decision.action == "merge"):
                return name
            name = (decision.into or "").strip().upper() if decision else ""
        return None

    def _with_duplicates(self, name: str) -> Finding:
        """It ranks with the worst of them, or a merge could keep a defect from delivery."""
        group = [f for other, f in self._candidates.items() if name in (other, self._target(other))]
        return self._candidates[name].but(
            personas=sorted({persona for finding in group for persona in finding.personas}),
            severity=min(group, key=lambda finding: finding.priority).severity,
            confidence=max(finding.confidence for finding in group),
            stage="coordinator",
        )


def upheld(finding: Finding, by: Assessment, model: str) -> Finding:
    return finding.rated(by.severity).but(
        confidence=finding.confidence if by.confidence is None else by.confidence,
        verdict=Verdict(
            status="confirmed", reasoning=by.explanation, confidence=by.confidence, verifier=model
        ),
    )


class _Stage(NamedTuple):
    minutes: int
    share_of_time: float
    """Of what is left of an overall limit."""
    share_of_budget: float
    """How much of the whole may be spent when it stops exploring."""
    reserve: float = 0
    """What its first requests must leave for the later stages."""


_PANEL = _Stage(15, 1 / 2, 0.6, reserve=0.2)
_COORDINATOR, _JUDGE = _Stage(10, 2 / 3, 0.85), _Stage(5, 1, 1)


@dataclass
class _Hearing:
    """All that concerns one batch."""

    batch: Batch
    searches: list[Search]
    candidates: dict[str, Finding]
    own: Claims
    """The coordinator's."""
    drops: dict[str, Dropped] = field(default_factory=dict)

    @property
    def uncovered(self) -> list[str]:
        covered = {search.job.seat.role for search in self.searches if search.outcome.output}
        return [lens for lens in LENSES if lens not in covered]


def convene(work: ReviewState) -> None:
    done = work.search_batches(partial(panelists, work), _allowance(work, _PANEL))
    hearings = [
        _Hearing(batch, some, _candidates(work, some), Claims(work.change))
        for batch, some in done.items()
    ]
    work.findings = [each for hearing in hearings for each in hearing.candidates.values()]
    open_ = [hearing for hearing in hearings if hearing.candidates or hearing.uncovered]
    jobs = [_coordinator(work, hearing) for hearing in open_]
    outcomes = work.passes.run(jobs, _allowance(work, _COORDINATOR))
    coordinators = {hearing.batch: each for hearing, each in zip(open_, outcomes, strict=True)}
    work.findings = []  # until now, what a cancelled review would have recorded
    for hearing in hearings:
        _settle(work, hearing, coordinators.get(hearing.batch))
    appealed = [hearing for hearing in hearings if hearing.drops]
    work.dropped += [drop for hearing in appealed for drop in hearing.drops.values()]
    judged = work.passes.run([_judge(work, each) for each in appealed], _allowance(work, _JUDGE))
    for hearing, outcome in zip(appealed, judged, strict=True):
        _restore(work, hearing, outcome)


def _allowance(work: ReviewState, stage: _Stage) -> Allowance:
    seconds = work.options.work_seconds(stage.minutes * 60 - _WRAP_UP_SECONDS)
    ends_at = work.passes.share_of_time_left(stage.share_of_time)
    return Allowance(seconds, _WRAP_UP_SECONDS, ends_at, stage.share_of_budget, stage.reserve)


def panelists(work: ReviewState, batch: Batch) -> list[Search]:
    told = work.prompter.batch(work.change, batch, work.change.intent)
    # A plausible story is how a hostile change gets through.
    untold = work.prompter.batch(work.change, batch, "") if work.change.intent else told
    return [
        work.search(
            seat, "panelist", untold if lens == "security_contracts" else told, True, lens=lens
        )
        for lens in LENSES
        for seat in work.seats[lens]
    ]


def _candidates(work: ReviewState, searches: list[Search]) -> dict[str, Finding]:
    found = [
        finding.but(personas=[search.job.seat.role])
        for search in searches
        for finding in work.ground(search.claims, "panel")
    ]
    return {f"C{number}": finding for number, finding in enumerate(found, 1)}


def _coordinator(work: ReviewState, hearing: _Hearing) -> Job[Coordination]:
    def objection(said: Coordination) -> str | None:
        faults = _settlement(work, hearing, said).faults.items()
        complaints = [f"The decision on {name} {fault}." for name, fault in faults]
        return " ".join(filter(None, [*complaints, hearing.own.take(said.findings)])) or None

    cases = [
        {"id": name, **case_of(f), "reasoning": f.reasoning, "confidence": f.confidence}
        for name, f in hearing.candidates.items()
    ]
    prompt = work.prompter.batch(work.change, hearing.batch, work.change.intent, cases)
    instructions = work.instructions("coordinator", uncovered=hearing.uncovered)
    seat, tools = work.seats["coordinator"][0], work.navigator.tools()
    return Job(seat, instructions, prompt, Coordination, tools, objection)


def _settlement(work: ReviewState, hearing: _Hearing, said: Coordination) -> Settlement:
    return Settlement(hearing.candidates, said.decisions, partial(evidence_in, work.change))


def _settle(work: ReviewState, hearing: _Hearing, coordinator: Pass[Coordination] | None) -> None:
    if coordinator and (said := coordinator.output):
        settlement, model = _settlement(work, hearing, said), coordinator.job.seat.model
        own = work.ground(hearing.own.standing(said.findings), "coordinator")
        work.findings += [*settlement.kept(model), *own]
        work.dropped += settlement.merged()
        work.summaries.append(said.summary)
        hearing.drops = settlement.drops()
        work.notes += [f"the coordinator covered the lens {lens}" for lens in hearing.uncovered]
    else:
        work.findings += hearing.candidates.values()
    readers: list[Pass[Coordination] | Pass[Proposal]] = [
        search.outcome for search in hearing.searches if search.outcome.output
    ]
    if coordinator and hearing.uncovered:
        readers.append(coordinator)
    for search in hearing.searches:
        is_covered = search.job.seat.role not in hearing.uncovered
        search.outcome.is_dispensable = is_covered or bool(coordinator and coordinator.output)
    for reader in readers:
        work.mark_read(hearing.batch, reader.gap)


def _judge(work: ReviewState, hearing: _Hearing) -> Job[Judgement]:
    def objection(said: Judgement) -> str | None:
        missing = hearing.drops.keys() - by_candidate(Appeal, said.appeals).keys()
        return f"There is no valid decision on {', '.join(sorted(missing))}." if missing else None

    shown = {"drop_reason", "explanation", "counter_evidence"}
    cases = [
        {"id": name, **case_of(hearing.candidates[name]), "dropped": drop.model_dump(include=shown)}
        for name, drop in hearing.drops.items()
    ]
    batch = hearing.batch.only({drop.file for drop in hearing.drops.values()})
    prompt = work.prompter.batch(work.change, batch, work.change.intent, cases)
    seat, tools = work.seats["judge"][0], work.navigator.tools()
    return Job(seat, work.instructions("judge"), prompt, Judgement, tools, objection)


def _restore(work: ReviewState, hearing: _Hearing, judge: Pass[Judgement]) -> None:
    judge.is_dispensable = True
    appeals = by_candidate(Appeal, judge.output.appeals if judge.output else [])
    for name, drop in hearing.drops.items():
        if (appeal := appeals.get(name)) and appeal.restore and drop.finding:
            work.findings.append(
                upheld(drop.finding, appeal, judge.job.seat.model).but(stage="judge")
            )
            work.dropped.remove(drop)
