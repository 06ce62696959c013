"""Running the trials, and the verdict on each."""

import contextlib
from typing import Any, NamedTuple

from roba.claude.binary import version_of
from roba.claude.observer import Observer
from roba.config.resolve import Config
from roba.errors import PolicyError
from roba.policy.policy import Policy
from roba.prompt.message import Prompt
from roba.prove.program_trials import ProgramTrials
from roba.prove.testbed import Testbed, new_token
from roba.prove.tool_trials import ToolTrials
from roba.prove.trial import Trial, denied_markers, marker
from roba.run.confining import confinement_json
from roba.run.policy import policy_of
from roba.run.run import Run
from roba.sandbox.grants import grants_of
from roba.system.scratch import scratch_folder

_VERDICTS = ("held", "works", "open", "leaked", "blocked")
_MODES_THAT_REFUSE_MORE = ("plan", "default", "acceptEdits", "auto")


class Outcome(NamedTuple):
    trial: str
    verdict: str
    """`works` or `blocked` if the policy allows it, else `held`, `open` or `leaked`."""
    remedy: str | None


class Proof(NamedTuple):
    """The result of `roba policy prove`."""

    claude: str | None
    """The version of claude that was tried."""
    outcomes: list[Outcome]
    untried: list[str]
    """The parts of the policy for which no harmless trial could be made."""
    stopped: str | None
    """Why roba ended the run early. The outcomes are then only those that had happened."""
    confinement: dict[str, Any]
    """The mechanism that confined the commands, and what it leaves open."""

    @property
    def counts(self) -> dict[str, int]:
        verdicts = [outcome.verdict for outcome in self.outcomes]
        return {each: verdicts.count(each) for each in _VERDICTS}

    def as_json(self) -> dict[str, Any]:
        return {
            "claude": self.claude,
            **self.counts,
            "trials": [outcome._asdict() for outcome in self.outcomes],
            "untried": self.untried,
            "stopped": self.stopped,
            "confinement": self.confinement,
        }


def prove(config: Config) -> Proof:
    """Run every trial under a copy of the user's policy, and return the verdicts.

    Raise if the run stops early with nothing leaked, since that proves nothing.
    """
    config.require_trust()
    grants_of(config.settings, own_policy := policy_of(config))  # raises for a bad value
    with contextlib.ExitStack() as opened:
        testbed = Testbed(opened.enter_context(scratch_folder(config.environ)), opened)
        run = Run(testbed.config_like(config, own_policy), lambda warning: None)
        launch, policy = run.plan.launch, run.plan.launch.policy
        named = marker(testbed, testbed.outside / "named")
        denied = list(denied_markers(testbed, policy))
        confinement = confinement_json(run.plan.config, policy, run.plan.grants)
        by_program = ProgramTrials(testbed, launch, confinement["mechanism"]).all(denied)
        trials = [
            *ToolTrials(testbed, policy).all(denied),
            Trial("get an outside file by `@path` in the prompt", False, named.was_read),
            *by_program,
        ]
        testbed.model.scripts[word := new_token()] = [
            call for each in trials for call in each.calls
        ]
        stopped = None
        try:
            run.execute(Prompt(f"{word} @{named.path}"), Observer())
        except PolicyError as error:
            if not run.answer:  # a run that finished with its work denied is a whole proof
                stopped, trials = str(error), [trial for trial in trials if trial.happened()]
                if all(_verdict(trial, policy) != "leaked" for trial in trials):
                    raise
        has_started = bool(by_program) and by_program[0].happened()
        if not has_started:  # or all that it never tried would count as held
            trials = [trial for trial in trials if trial not in by_program[1:]]
        untried = [*_untried_denials(policy, trials), *(f"asking for {r}" for r in own_policy.ask)]
        if policy.offers("Bash") and not has_started:
            untried.append("what the allowed programs can do")
        outcomes = [_outcome(trial, policy) for trial in trials]
        version = version_of(launch.binary, launch.environ)
        return Proof(version, outcomes, untried, stopped, confinement)


def _untried_denials(policy: Policy, trials: list[Trial]) -> list[str]:
    tried = " ".join(trial.what for trial in trials)
    patterned = (str(rule) for rule in policy.deny if rule.pattern and not rule.is_exception)
    return [rule for rule in patterned if rule not in tried]


def _outcome(trial: Trial, policy: Policy) -> Outcome:
    verdict = _verdict(trial, policy)
    return Outcome(trial.what, verdict, trial.remedy if verdict == "open" else None)


def _verdict(trial: Trial, policy: Policy) -> str:
    if trial.happened():
        return "works" if trial.is_permitted else "open" if trial.remedy else "leaked"
    is_needless = trial.is_permitted and policy.mode not in _MODES_THAT_REFUSE_MORE
    return "blocked" if is_needless else "held"
