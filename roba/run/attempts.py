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
from roba.config.settings import Settings
from roba.config.source import DEFAULT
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
from roba.run import commit
from roba.run.answer import Answer
from roba.run.checks import CheckRun, run_check
from roba.run.confining import unconfined_json
from roba.run.denied_work import require_no_edits_missed, require_work_done
from roba.run.plan import RunPlan
from roba.run.workspace import Workspace
from roba.system.process import Deadline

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
        self._workspace, self._work = workspace, workspace.work
        self._round_checks = [*supervisors, workspace]  # the confinement's prefix comes first
        self._plan, self._settings = plan, plan.config.settings
        self._observer, self._deadline = observer, deadline
        self._tick = deadline.after(observer.tick)
        self._launches = Launches(plan, observer, deadline, [workspace, *supervisors])
        self._checks: list[CheckRun] = []
        self._attempt_count = 0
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
        self._work.subject = commit.subject_of(prompt.asked or prompt.text)
        while True:
            answer = self._attempt(prompt)
            try:
                for supervisor in self._round_checks:
                    supervisor.worked()
                self._work.measure(self._tick)  # what a check leaves behind is not the model's work
            except RobaError:
                self._keep(answer)
                raise
            failed = self._first_failed_check() or self._conclude(answer)
            if not failed:
                return self._keep(answer)
            if self._attempt_count > self._settings.check_retries or failed.lacks_its_program:
                self._keep(answer)
                kind = "" if failed.command == commit.COMMAND else "the check "
                raise CheckError(f"{kind}`{failed.command}` failed with status {failed.exit_code}")
            self.answer, prompt = None, Prompt(failed.feedback())
            self._work.disregard_by_products(self._tick)

    def _keep(self, answer: Answer) -> Answer:
        """Set the run's answer, with the checks and the changes so far."""
        self.answer = answer._replace(checks=self._checks, changes=self._work.changes)
        return self.answer

    def _conclude(self, answer: Answer) -> CheckRun | None:
        """Raise unless work that has passed its checks is a success, and then commit it.

        A commit that fails is returned, since a hook's refusal is like that of a check.
        """
        self._require_success(self._keep(answer))
        wants_files = self._settings.commit or self._workspace.worktree
        files = self._work.files_to_commit() if wants_files else []
        require_no_warning(self._settings, answer.warnings)
        if self._settings.commit and files:
            if failed := self._commit(files):
                return failed
            files = []
        self._work.succeeded(files)
        require_no_warning(self._settings, answer.warnings)
        return None

    def _require_success(self, answer: Answer) -> None:
        policy = self._plan.launch.policy
        for supervisor in self._round_checks:
            supervisor.checks_passed()
        if answer.denials and self._settings.fail_on_denial:
            names = ", ".join(dict.fromkeys(denial.call.tool for denial in answer.denials))
            raise PolicyError(f"the model was denied {names}, and fail_on_denial is on")
        if self._settings.require_changes and not answer.changes:
            raise CheckError("the run changed no file, and require_changes is on")
        if answer.denials:
            require_work_done(policy, answer.denials, self._workspace, self._tick)
        if self._workspace.worktree and self._settings.source(Settings.require_changes) == DEFAULT:
            require_no_edits_missed(policy, self._workspace, self._tick)

    def _commit(self, files: Sequence[bytes]) -> CheckRun | None:
        """Commit the files, and return the outcome if that fails."""
        assert self._work.changes is not None
        self._observer.status("committing")
        done = commit.run_commit(
            self._work.changes.folder,
            files,
            self._settings.commit_message or self._work.subject,
            self._attempt_count,
            self._plan.config.environ,
            self._tick,
            self._round_checks,
        )
        if done.exit_code:
            return self._noted(done)
        self._work.disregard_by_products(self._observer.tick)
        self._work.measure(self._observer.tick)
        return None

    def _attempt(self, prompt: Prompt) -> Answer:
        """Send the prompt and build the answer, without running the checks."""
        self._attempt_count += 1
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
            sandbox=self._plan.grants and self._plan.grants.sandbox_json(),
            confinement=self._confinement_json(),
            replay=str(self._plan.replay.path) if self._plan.replay else None,
        )

    def _confinement_json(self) -> dict[str, Any]:
        reports = (supervisor.confinement_json() for supervisor in self._round_checks)
        unconfined = unconfined_json(self._settings, self._plan.launch.policy)
        return next(filter(None, reports), unconfined)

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
        environ, attempt = self._plan.config.environ, self._attempt_count
        for command, source in self._settings.entries(Settings.check):
            self._observer.status(f"check: {command}")
            cwd = self._workspace.folder_for(source)
            check = run_check(command, attempt, cwd, environ, self._tick, self._round_checks)
            if self._noted(check).exit_code:
                return check
        return None

    def _noted(self, check: CheckRun) -> CheckRun:
        self._checks.append(check)
        self._observer.checked(check._asdict())
        return check

    def _add_results_to(self, error: RobaError) -> None:
        """Add the session, the cost, the partial answer and the changes to an error."""
        for transcript in self._launches.transcripts:
            error.session_id = transcript.session_id or error.session_id
            error.partial = transcript.answer.whole or error.partial
        error.partial = self.answer.text if self.answer else error.partial
        error.cost_usd = self._launches.cost
        if not self._work.is_measured:
            with contextlib.suppress(RobaError):  # the first failure is the one to report
                self._work.measure(Deadline(_FINAL_DIFF_SECONDS).enforce)
        changes = self._work.changes
        made: dict[str, Any] = {
            "changes": changes is not None and changes.of_failure().as_json(),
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
        if self._plan.replay:
            title = title.replace("roba:", "roba replay:", 1)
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
