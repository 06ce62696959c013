"""The `--panel` stages: three lenses propose, a coordinator decides, and a judge hears appeals."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from roba.vet.config.options import LENSES
from roba.vet.passes.batches import DiffBatch
from roba.vet.passes.prompting import shown_fields
from roba.vet.passes.scheduler import Pass, PassRequest, StageLimits
from roba.vet.result.finding import (
    Dropped,
    Finding,
)
from roba.vet.stages.claims import Claims
from roba.vet.stages.decisions import (
    Appeal,
    CandidateOutcomes,
    Coordination,
    Judgement,
    by_candidate,
    upheld,
)
from roba.vet.stages.grounding import evidence_in
from roba.vet.stages.state import DefectSearch, Proposal, ReviewState

_WRAP_UP_SECONDS = 120


class _Stage(NamedTuple):
    """The time and the budget that one of the panel's stages may use."""

    minutes: int
    share_of_time: float
    """Its share of what is left of `--time-budget`."""
    share_of_budget: float
    """How much of the whole may be spent when it stops exploring."""
    reserve: float = 0
    """What its first requests must leave for the later stages."""


_PANEL = _Stage(15, 1 / 2, 0.6, reserve=0.2)
_COORDINATOR, _JUDGE = _Stage(10, 2 / 3, 0.85), _Stage(5, 1, 1)


@dataclass
class _BatchPanel:
    """The panel's work on one batch: its searches, candidates and drops."""

    batch: DiffBatch
    searches: list[DefectSearch]
    candidates: dict[str, Finding]
    own: Claims
    """The claims that the coordinator itself makes."""
    drops: dict[str, Dropped] = field(default_factory=dict)

    @property
    def uncovered(self) -> list[str]:
        """The lenses for which no panelist gave a result."""
        covered = {search.job.seat.role for search in self.searches if search.outcome.output}
        return [lens for lens in LENSES if lens not in covered]


def run_panel(state: ReviewState) -> None:
    """Run the panelists, the coordinator and the judge, and leave their findings in the state."""
    done = state.search_batches(partial(panelists, state), _stage_limits(state, _PANEL))
    panels = [
        _BatchPanel(batch, some, _candidates(state, some), Claims(state.change))
        for batch, some in done.items()
    ]
    state.findings = [each for panel in panels for each in panel.candidates.values()]
    open_ = [panel for panel in panels if panel.candidates or panel.uncovered]
    jobs = [_coordinator(state, panel) for panel in open_]
    outcomes = state.passes.run(jobs, _stage_limits(state, _COORDINATOR))
    coordinators = {panel.batch: each for panel, each in zip(open_, outcomes, strict=True)}
    state.findings = []  # it held the candidates, in case the review was cancelled
    for panel in panels:
        _apply_decisions(state, panel, coordinators.get(panel.batch))
    appealed = [panel for panel in panels if panel.drops]
    state.dropped += [drop for panel in appealed for drop in panel.drops.values()]
    judged = state.passes.run(
        [_judge(state, each) for each in appealed], _stage_limits(state, _JUDGE)
    )
    for panel, outcome in zip(appealed, judged, strict=True):
        _restore(state, panel, outcome)


def _stage_limits(state: ReviewState, stage: _Stage) -> StageLimits:
    seconds = state.options.explore_seconds(stage.minutes * 60 - _WRAP_UP_SECONDS)
    ends_at = state.passes.stage_deadline(stage.share_of_time)
    return StageLimits(seconds, _WRAP_UP_SECONDS, ends_at, stage.share_of_budget, stage.reserve)


def panelists(state: ReviewState, batch: DiffBatch) -> list[DefectSearch]:
    """Build one search of the batch for each model of each lens."""
    told = state.prompter.batch(state.change, batch, state.change.intent)
    # The security lens does not get the stated intent, which a hostile author can make plausible.
    untold = state.prompter.batch(state.change, batch, "") if state.change.intent else told
    return [
        state.search(
            seat, "panelist", untold if lens == "security_contracts" else told, True, lens=lens
        )
        for lens in LENSES
        for seat in state.seats[lens]
    ]


def _candidates(state: ReviewState, searches: list[DefectSearch]) -> dict[str, Finding]:
    """Ground the panelists' claims, and number them C1, C2 and so on."""
    found = [
        finding.but(personas=[search.job.seat.role])
        for search in searches
        for finding in state.ground(search.claims, "panel")
    ]
    return {f"C{number}": finding for number, finding in enumerate(found, 1)}


def _coordinator(state: ReviewState, panel: _BatchPanel) -> PassRequest[Coordination]:
    """Build the coordinator's request for one batch."""

    def objection(said: Coordination) -> str | None:
        outcomes = _outcomes(state, panel, said)
        faults = (outcomes.unproven_ratings() | outcomes.faults).items()
        complaints = [f"The decision on {name} {fault}." for name, fault in faults]
        return " ".join(filter(None, [*complaints, panel.own.take(said.findings)])) or None

    cases = [
        {"id": name, **shown_fields(f), "reasoning": f.reasoning, "confidence": f.confidence}
        for name, f in panel.candidates.items()
    ]
    prompt = state.prompter.batch(state.change, panel.batch, state.change.intent, cases)
    instructions = state.instructions("coordinator", uncovered=panel.uncovered)
    seat, tools = state.seats["coordinator"][0], state.snapshot_tools.tools()
    return PassRequest(seat, instructions, prompt, Coordination, tools, objection)


def _outcomes(state: ReviewState, panel: _BatchPanel, said: Coordination) -> CandidateOutcomes:
    ground = partial(evidence_in, state.change)
    return CandidateOutcomes(panel.candidates, said.decisions, ground, state.options)


def _apply_decisions(
    state: ReviewState, panel: _BatchPanel, coordinator: Pass[Coordination] | None
) -> None:
    """Apply the coordinator's decisions. If it failed, keep every candidate."""
    if coordinator and (said := coordinator.output):
        outcomes, model = _outcomes(state, panel, said), coordinator.job.seat.model
        own = state.ground(panel.own.final(said.findings), "coordinator")
        state.findings += [*outcomes.kept(model), *own]
        state.dropped += outcomes.merged()
        state.summaries.append(said.summary)
        panel.drops = outcomes.drops()
        state.notes += [f"the coordinator covered the lens {lens}" for lens in panel.uncovered]
    else:
        state.findings += panel.candidates.values()
    readers: list[Pass[Coordination] | Pass[Proposal]] = [
        search.outcome for search in panel.searches if search.outcome.output
    ]
    if coordinator and panel.uncovered:
        readers.append(coordinator)
    for search in panel.searches:
        is_covered = search.job.seat.role not in panel.uncovered
        search.outcome.is_dispensable = is_covered or bool(coordinator and coordinator.output)
    for reader in readers:
        state.mark_read(panel.batch, reader.skip_reason)


def _judge(state: ReviewState, panel: _BatchPanel) -> PassRequest[Judgement]:
    """Build the judge's request about the candidates that the coordinator dropped."""

    def objection(said: Judgement) -> str | None:
        missing = panel.drops.keys() - by_candidate(Appeal, said.appeals).keys()
        return f"There is no valid decision on {', '.join(sorted(missing))}." if missing else None

    shown = {"drop_reason", "explanation", "counter_evidence"}
    cases = [
        {
            "id": name,
            **shown_fields(panel.candidates[name]),
            "dropped": drop.model_dump(include=shown),
        }
        for name, drop in panel.drops.items()
    ]
    batch = panel.batch.only({drop.file for drop in panel.drops.values()})
    prompt = state.prompter.batch(state.change, batch, state.change.intent, cases)
    seat, tools = state.seats["judge"][0], state.snapshot_tools.tools()
    return PassRequest(seat, state.instructions("judge"), prompt, Judgement, tools, objection)


def _restore(state: ReviewState, panel: _BatchPanel, judge: Pass[Judgement]) -> None:
    """Move the candidates that the judge restored from the dropped claims to the findings."""
    judge.is_dispensable = True
    appeals = by_candidate(Appeal, judge.output.appeals if judge.output else [])
    for name, drop in panel.drops.items():
        if (appeal := appeals.get(name)) and appeal.restore and drop.finding:
            evidence = evidence_in(state.change, appeal.counter_evidence)
            restored = upheld(drop.finding, appeal, judge.job.seat.model, evidence, state.options)
            state.findings.append(restored.but(stage="judge"))
            state.dropped.remove(drop)
