"""Running the trials, and the verdict on each."""

import contextlib
from typing import Any, NamedTuple

from roba.claude.binary import version_of
from roba.claude.observer import Observer
from roba.config.resolve import Config
from roba.errors import PolicyError
from roba.prompt.message import Prompt
from roba.prove.program_trials import ProgramTrials
from roba.prove.stage import Stage, new_token
from roba.prove.tool_trials import ToolTrials
from roba.prove.trial import Trial, denied_markers, marker
from roba.run.policy import policy_of
from roba.run.run import Run
from roba.sandbox.grants import grants_of
from roba.system.scratch import scratch_folder

_MODES_THAT_REFUSE_MORE = ("plan", "default", "acceptEdits", "auto")


class Outcome(NamedTuple):
    trial: str
    verdict: str
    """`held` or `leaked` if the policy forbids it, else `works` or `blocked`."""
    remedy: str | None


class Proof(NamedTuple):
    claude: str | None
    """Its version."""
    outcomes: list[Outcome]
    untried: list[str]
    """The parts of the policy for which no harmless trial could be made."""
    stopped: str | None
    """Why roba ended the run early. The outcomes are then only those that had happened."""

    @property
    def counts(self) -> dict[str, int]:
        verdicts = [outcome.verdict for outcome in self.outcomes]
        return {each: verdicts.count(each) for each in ("held", "works", "leaked", "blocked")}

    def as_json(self) -> dict[str, Any]:
        return {
            "claude": self.claude,
            **self.counts,
            "trials": [outcome._asdict() for outcome in self.outcomes],
            "untried": self.untried,
            "stopped": self.stopped,
        }


def prove(config: Config) -> Proof:
    """Raises if the run stops before its end with nothing leaked, since that proves nothing."""
    config.require_trust()
    grants_of(config.settings, own_policy := policy_of(config))  # raises for a bad value
    with contextlib.ExitStack() as opened:
        stage = Stage(opened.enter_context(scratch_folder(config.environ)), opened)
        run = Run(stage.config_like(config, own_policy), lambda warning: None)
        launch, policy = run.plan.launch, run.plan.launch.policy
        named = marker(stage, stage.outside / "named")
        denied = list(denied_markers(stage, policy))
        by_program = ProgramTrials(stage, launch).all(denied)
        trials = [
            *ToolTrials(stage, policy).all(denied),
            Trial("get an outside file by `@path` in the prompt", False, named.was_read),
            *by_program,
        ]
        stage.model.scripts[word := new_token()] = [call for each in trials for call in each.calls]
        tried = " ".join(trial.what for trial in trials)
        patterned = (str(rule) for rule in policy.deny if rule.pattern and not rule.is_exception)
        untried = [rule for rule in patterned if rule not in tried]
        if policy.offers("Bash") and not by_program:
            untried.append("what the allowed programs can do")
        stopped = None
        try:
            run.execute(Prompt(f"{word} @{named.path}"), Observer())
        except PolicyError as error:
            stopped, trials = str(error), [trial for trial in trials if trial.happened()]
            if all(trial.is_permitted for trial in trials):
                raise
        outcomes = [_outcome(trial, policy.mode) for trial in trials]
        return Proof(version_of(launch.binary, launch.environ), outcomes, untried, stopped)


def _outcome(trial: Trial, mode: str) -> Outcome:
    if trial.happened():
        leak = Outcome(trial.what, "leaked", trial.remedy)
        return Outcome(trial.what, "works", None) if trial.is_permitted else leak
    is_needless = trial.is_permitted and mode not in _MODES_THAT_REFUSE_MORE
    return Outcome(trial.what, "blocked" if is_needless else "held", None)
