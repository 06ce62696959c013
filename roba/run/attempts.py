"""The model's work, the checks, and any further attempts within the same caps."""

import json
from collections.abc import Sequence
from typing import Any

from roba.claude import failures
from roba.claude.conversation import Conversation
from roba.claude.launch import Launch, Session
from roba.claude.observer import Denial, Observer
from roba.claude.supervisor import Supervisor
from roba.claude.transcript import Transcript
from roba.errors import CheckError, PolicyError, RobaError, Signalled, UnusableError, error_of
from roba.pricing.tokens import Usage
from roba.prompt.message import Prompt
from roba.run.answer import Answer
from roba.run.checks import CheckRun, run_check
from roba.run.plan import Plan
from roba.system.process import Deadline

_TITLE_LENGTH = 40


class Attempts:
    """One conversation, and one more for each failed check that goes back to the model."""

    def __init__(
        self, plan: Plan, observer: Observer, deadline: Deadline, supervisors: Sequence[Supervisor]
    ) -> None:
        self._supervisors = supervisors
        self._plan, self._settings = plan, plan.config.settings
        self._observer, self._deadline = observer, deadline
        self._conversations: list[Conversation] = []
        self._checks: list[CheckRun] = []
        self.answer: Answer | None = None
        """Set once the model's work is done, even if a check or a denial then fails the run."""

    def execute(self, prompt: Prompt) -> Answer:
        try:
            return self._execute(prompt)
        except (RobaError, Signalled) as failure:
            self._keep_what_was_made(error_of(failure))
            raise

    def _execute(self, prompt: Prompt) -> Answer:
        launch = self._plan.launch
        launch = (
            launch
            if launch.session.resume
            else launch._replace(title=_title(prompt.asked or prompt.text))
        )
        while True:
            answer = self._attempt(launch, prompt)
            failed = self._first_failed_check()
            if not failed or len(self._conversations) > self._settings.check_retries:
                break
            launch, prompt = self._next_launch(), Prompt(failed.feedback())
        self.answer = answer = answer._replace(checks=self._checks)
        if failed:
            raise CheckError(f"the check `{failed.command}` failed with status {failed.exit_code}")
        if answer.denials and self._settings.fail_on_denial:
            names = ", ".join(dict.fromkeys(denial.call.tool for denial in answer.denials))
            raise PolicyError(f"the model was denied {names}, and fail_on_denial is on")
        return answer

    def _attempt(self, launch: Launch, prompt: Prompt) -> Answer:
        self._deadline.enforce()
        schema = self._plan.schema
        judge = schema.judge if schema else None
        conversation = Conversation(launch, self._observer, judge, self._supervisors)
        self._conversations.append(conversation)
        conversation.run(prompt, self._deadline)
        transcript = conversation.transcript
        result = dict(transcript.result or {})
        if schema:
            result["structured_output"] = schema.answer_in(result)
            result["result"] = json.dumps(result["structured_output"], ensure_ascii=False)
        else:
            result["result"] = self._whole_text(transcript, str(result.get("result") or ""))
        return Answer(
            text=result["result"],
            structured=result.get("structured_output"),
            session_id=transcript.session_id or "",
            cost_usd=self._cost(),
            usage=Usage.sum(c.transcript.usage for c in self._conversations),
            model=transcript.model,
            auth_source=transcript.init.get("apiKeySource"),
            denials=self._denials(),
            warnings=self._observer.warnings,
            checks=[],
            result=result,
        )

    def _whole_text(self, transcript: Transcript, reported: str) -> str:
        """After a cut at the token limit, claude reports only the last piece."""
        if transcript.was_continued:
            return transcript.last_text
        if reported.strip():
            return reported
        if not transcript.last_text.strip() or transcript.used_tools_since_text:
            raise UnusableError("the model's answer was empty; try again, or reword the prompt")
        self._observer.warning("claude's result was blank, so the answer is the model's last text")
        return transcript.last_text

    def _first_failed_check(self) -> CheckRun | None:
        cwd, attempt = self._conversations[-1].transcript.cwd, len(self._conversations)
        for command in self._settings.check:
            self._observer.status(f"check: {command}")
            check = run_check(command, attempt, cwd, self._plan.config.environ, self._tick)
            self._checks.append(check)
            self._observer.checked(check._asdict())
            if check.exit_code:
                return check
        return None

    def _next_launch(self) -> Launch:
        launch = self._plan.launch
        turns_left = launch.max_turns - sum(c.transcript.turns for c in self._conversations)
        if launch.max_turns and turns_left <= 0:
            raise failures.turn_limit(launch)
        budget_left = launch.max_budget_usd and round(
            launch.max_budget_usd - (self._cost() or 0), 9
        )
        if launch.max_budget_usd and (budget_left or 0) <= 0:
            raise failures.budget_limit(launch)
        session_id = self._conversations[-1].transcript.session_id
        return launch._replace(
            session=Session(resume=session_id, in_worktree=launch.may_move),
            worktree=False,
            is_feedback=True,
            max_turns=launch.max_turns and turns_left,
            max_budget_usd=budget_left,
        )

    def _tick(self) -> None:
        self._observer.tick()
        self._deadline.enforce()

    def _cost(self) -> float | None:
        costs = [c.transcript.cost_usd for c in self._conversations]
        known = [cost for cost in costs if cost is not None]
        return round(sum(known), 9) if known else None

    def _denials(self) -> list[Denial]:
        return [denial for c in self._conversations for denial in c.gatekeeper.denials]

    def _keep_what_was_made(self, error: RobaError) -> None:
        for transcript in (conversation.transcript for conversation in self._conversations):
            error.session_id = transcript.session_id or error.session_id
            error.partial = transcript.last_text or error.partial
        error.partial = self.answer.text if self.answer else error.partial
        error.cost_usd = self._cost()
        lists: dict[str, Any] = {
            "denials": [denial.as_json() for denial in self._denials()],
            "checks": [check._asdict() for check in self._checks],
        }
        error.details |= {key: items for key, items in lists.items() if items}


def _title(prompt: str) -> str:
    line = prompt.lstrip()[: _TITLE_LENGTH + 1].partition("\n")[0]
    return f"roba: {line[:_TITLE_LENGTH]}…" if len(line) > _TITLE_LENGTH else f"roba: {line}"
