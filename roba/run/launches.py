"""The launches of claude in one run, which share its caps and add up to its cost."""

from collections.abc import Sequence
from functools import partial

from roba.claude import failures
from roba.claude.conversation import Conversation
from roba.claude.launch import Launch, Session
from roba.claude.observer import Denial, Observer
from roba.claude.supervisor import Supervisor
from roba.claude.transcript import Transcript
from roba.errors import UnavailableError
from roba.prompt.message import Prompt
from roba.run.plan import Plan
from roba.system.process import Child, Deadline

_TITLE_LENGTH = 40
_AFTER_AN_OUTAGE = Prompt("The API was unavailable for a while. Go on from where you stopped.")


class Launches:
    def __init__(
        self,
        plan: Plan,
        observer: Observer,
        deadline: Deadline,
        supervisors: Sequence[Supervisor],
        booting: Child | None,
    ) -> None:
        """`booting` is a claude that was started from the plan's launch."""
        self._plan, self._observer, self._deadline = plan, observer, deadline
        self._supervisors, self._booting = supervisors, booting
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
        """In the session of the last launch, if there was one."""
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
        booting, self._booting = self._booting, None
        conversation.run(prompt, self._deadline, booting)
        return conversation.transcript

    def _first(self, prompt: Prompt) -> Launch:
        launch, title = self._plan.launch, _title(prompt.asked or prompt.text)
        return launch if launch.session.resume else launch._replace(title=title)

    def _resumed(self) -> Launch:
        launch, session_id = self._plan.launch, self.transcripts[-1].session_id
        session = Session(resume=session_id, in_worktree=launch.may_move)
        return self._within_caps(launch._replace(session=session, worktree=False, is_feedback=True))

    def _after_outage(self, launch: Launch, prompt: Prompt) -> tuple[Launch, Prompt]:
        transcript = self.transcripts[-1]
        if transcript.turns and not launch.settings.no_session_persistence:
            return self._resumed(), _AFTER_AN_OUTAGE
        if launch.worktree is True and transcript.init:  # or claude would make another
            launch = launch._replace(worktree=transcript.cwd.name)
        return self._within_caps(launch), prompt

    def _within_caps(self, launch: Launch) -> Launch:
        """With what is left of the run's turns and money."""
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
