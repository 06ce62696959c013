"""Launch claude, run the checks, and try again while a check fails."""

import contextlib
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from roba.claude import failures
from roba.claude.conversation import Conversation
from roba.claude.launch import Launch, Session
from roba.claude.observer import Denial, Observer, Supervisor, require_no_warning
from roba.claude.transcript import AnswerText, Transcript
from roba.errors import (
    CheckError,
    PolicyError,
    RobaError,
    Signalled,
    UnavailableError,
    UnusableError,
    error_of,
)
from roba.pricing.tokens import Usage
from roba.prompt.message import Prompt
from roba.run.answer import Answer
from roba.run.checks import CheckRun, run_check
from roba.run.denied_work import require_work_done
from roba.run.plan import RunPlan
from roba.run.workspace import Workspace
from roba.system.process import Deadline, Tick

_FINAL_DIFF_SECONDS = 4
_TITLE_LENGTH = 40
_AFTER_AN_OUTAGE = Prompt("The API was unavailable for a while. Go on from where you stopped.")


class Attempts:
    """Makes one attempt, and one more for each failed check that goes back to the model."""

    def __init__(
        self,
        plan: RunPlan,
        observer: Observer,
        deadline: Deadline,
        workspace: Workspace,
        supervisors: Sequence[Supervisor],
    ) -> None:
        self._workspace, self._supervisors = workspace, [workspace, *supervisors]
        self._plan, self._settings = plan, plan.config.settings
        self._observer, self._deadline = observer, deadline
        self._tick = deadline.after(observer.tick)
        self._launches = Launches(plan, observer, deadline, self._supervisors)
        self._checks: list[CheckRun] = []
        self._attempt_count = 0
        self._is_measured = False
        self.answer: Answer | None = None
        """Set once the model's work is done, even if a check or a denial then fails the run."""

    def execute(self, prompt: Prompt) -> Answer:
        """Return the answer, or raise an error that carries what the run produced."""
        try:
            return self._execute(prompt)
        except (RobaError, Signalled) as failure:
            self._add_results_to(error_of(failure))
            raise

    def _execute(self, prompt: Prompt) -> Answer:
        while True:
            answer = self._attempt(prompt)
            self._measure(self._tick)  # what a check leaves behind is not the model's work
            failed = self._first_failed_check()
            if not failed or self._attempt_count > self._settings.check_retries:
                break
            prompt = Prompt(failed.feedback())
        self.answer = answer = answer._replace(checks=self._checks, changes=self._workspace.changes)
        if failed:
            raise CheckError(f"the check `{failed.command}` failed with status {failed.exit_code}")
        if answer.denials and self._settings.fail_on_denial:
            names = ", ".join(dict.fromkeys(denial.call.tool for denial in answer.denials))
            raise PolicyError(f"the model was denied {names}, and fail_on_denial is on")
        if self._settings.require_changes and not answer.changes:
            raise CheckError("the run changed no file, and require_changes is on")
        if answer.denials:
            require_work_done(self._plan.launch.policy, answer.denials, self._workspace, self._tick)
        require_no_warning(self._settings, answer.warnings)
        return answer

    def _measure(self, tick: Tick) -> None:
        """Work out which files the model has changed."""
        self._workspace.measure(tick)
        self._is_measured = True

    def _attempt(self, prompt: Prompt) -> Answer:
        """Send the prompt and build the answer, without running the checks."""
        self._attempt_count, self._is_measured = self._attempt_count + 1, False
        schema, transcript = self._plan.schema, self._launches.ask(prompt)
        result = dict(transcript.result or {})
        if schema:
            result["structured_output"] = schema.answer_in(result, self._deadline.enforce)
            result["result"] = json.dumps(result["structured_output"], ensure_ascii=False)
        else:
            result["result"] = self._whole_text(transcript.answer, str(result.get("result") or ""))
        return Answer(
            text=result["result"],
            structured=result.get("structured_output"),
            session_id=transcript.session_id or "",
            cost_usd=self._launches.cost,
            usage=Usage.sum(each.usage for each in self._launches.transcripts),
            model=transcript.model,
            auth_source=transcript.init.get("apiKeySource"),
            denials=self._launches.denials,
            warnings=self._observer.warnings,
            checks=[],
            result=result,
            sandbox=self._plan.sandbox and self._plan.sandbox.as_json(),
        )

    def _whole_text(self, text: AnswerText, reported: str) -> str:
        """Return claude's result, or the model's text if that is blank or only the last piece."""
        if text.is_in_pieces and not text.used_tools_since:
            return text.whole
        if reported.strip():
            return reported
        if not text.whole.strip() or text.used_tools_since:
            raise UnusableError("the model's answer was empty; try again, or reword the prompt")
        self._observer.warning("claude's result was blank, so the answer is the model's last text")
        return text.whole

    def _first_failed_check(self) -> CheckRun | None:
        """Run the checks in order, and return the first that fails."""
        cwd, attempt = self._launches.transcripts[-1].cwd, self._attempt_count
        for command in self._settings.check:
            self._observer.status(f"check: {command}")
            check = run_check(
                command, attempt, cwd, self._plan.config.environ, self._tick, self._supervisors
            )
            self._checks.append(check)
            self._observer.checked(check._asdict())
            if check.exit_code:
                return check
        return None

    def _add_results_to(self, error: RobaError) -> None:
        """Add the session, the cost, the partial answer and the changes to an error."""
        for transcript in self._launches.transcripts:
            error.session_id = transcript.session_id or error.session_id
            error.partial = transcript.answer.whole or error.partial
        error.partial = self.answer.text if self.answer else error.partial
        error.cost_usd = self._launches.cost
        if not self._is_measured:
            with contextlib.suppress(RobaError):  # the first failure is the one to report
                self._measure(Deadline(_FINAL_DIFF_SECONDS).enforce)
        changes = self._workspace.changes
        made: dict[str, Any] = {
            "changes": changes is not None and changes.as_json(),
            "denials": [denial.as_json() for denial in self._launches.denials],
            "checks": [check._asdict() for check in self._checks],
        }
        error.details |= {key: items for key, items in made.items() if items}


class Launches:
    """The launches of claude in one run, which share its caps and add up to its cost."""

    def __init__(
        self,
        plan: RunPlan,
        observer: Observer,
        deadline: Deadline,
        supervisors: Sequence[Supervisor],
    ) -> None:
        self._plan, self._observer, self._deadline = plan, observer, deadline
        self._supervisors = supervisors
        self._conversations: list[Conversation] = []

    @property
    def transcripts(self) -> list[Transcript]:
        return [conversation.transcript for conversation in self._conversations]

    @property
    def cost(self) -> float | None:
        known = [each.cost_usd for each in self.transcripts if each.cost_usd is not None]
        return round(sum(known), 9) if known else None

    @property
    def denials(self) -> list[Denial]:
        return [denial for c in self._conversations for denial in c.gatekeeper.denials]

    def ask(self, prompt: Prompt) -> Transcript:
        """Launch claude with a prompt, in the session of the last launch if there was one."""
        launch = self._resumed() if self._conversations else self._first(prompt)
        while True:
            try:
                return self._converse(launch, prompt)
            except UnavailableError as outage:
                with self._deadline.suspended():
                    if not self._observer.waits_out(outage):
                        raise
            launch, prompt = self._after_outage(launch, prompt)

    def _converse(self, launch: Launch, prompt: Prompt) -> Transcript:
        self._deadline.enforce()
        schema, tick = self._plan.schema, self._deadline.after(self._observer.tick)
        judge = partial(schema.judge, tick=tick) if schema else None
        conversation = Conversation(launch, self._observer, judge, self._supervisors)
        self._conversations.append(conversation)
        conversation.run(prompt, self._deadline)
        return conversation.transcript

    def _first(self, prompt: Prompt) -> Launch:
        """Return the first launch, with a title if it begins a session."""
        launch, title = self._plan.launch, _title(prompt.asked or prompt.text)
        return launch if launch.session.resume else launch._replace(title=title)

    def _resumed(self) -> Launch:
        """Return a launch that resumes the last one's session."""
        launch, session_id = self._plan.launch, self.transcripts[-1].session_id
        session = Session(resume=session_id, in_worktree=launch.may_move)
        return self._within_caps(launch._replace(session=session, worktree=False, is_feedback=True))

    def _after_outage(self, launch: Launch, prompt: Prompt) -> tuple[Launch, Prompt]:
        """Return the launch and the prompt that go on after the API was unavailable."""
        transcript = self.transcripts[-1]
        if transcript.turns and not launch.settings.no_session_persistence:
            return self._resumed(), _AFTER_AN_OUTAGE
        if launch.worktree is True and transcript.init:  # or claude would make another
            launch = launch._replace(worktree=transcript.cwd.name)
        return self._within_caps(launch), prompt

    def _within_caps(self, launch: Launch) -> Launch:
        """Give a launch what is left of the run's turns and money, or raise if nothing is."""
        turns, budget = self._plan.launch.max_turns, self._plan.launch.max_budget_usd
        turns_left = turns and turns - sum(each.turns for each in self.transcripts)
        if turns and turns_left <= 0:
            raise failures.turn_limit(launch)
        budget_left = budget and round(budget - (self.cost or 0), 9)
        if budget and (budget_left or 0) <= 0:
            raise failures.budget_limit(launch)
        return launch._replace(max_turns=turns_left, max_budget_usd=budget_left)


def _title(prompt: str) -> str:
    line = prompt.lstrip()[: _TITLE_LENGTH + 1].partition("\n")[0]
    return f"roba: {line[:_TITLE_LENGTH]}…" if len(line) > _TITLE_LENGTH else f"roba: {line}"
