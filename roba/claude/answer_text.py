"""The model's answer, put together from its pieces. Claude reports only the last of them."""

from roba.claude.observer import Observer
from roba.claude.wire import Event, text_of

_RESUME_REQUESTS = ("Output token limit hit", "Your response above was cut off")
_WITHDRAWALS = ("retracted_message_uuids", "refused_message_id")


def asks_to_resume(message: Event) -> bool:
    """Whether claude asks the model for the rest of a text that was cut."""
    return message.get("type") == "user" and text_of(message).startswith(_RESUME_REQUESTS)


class AnswerText:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._earlier: list[str] = []
        """Finished answers, after each of which a hook made the model go on."""
        self._current = ""
        self._message_id: object = None
        self._continues = self._is_streaming = self._follows_text = False
        self.is_in_pieces = self.used_tools_since = False
        self.resumes_unasked = False
        """An older claude shows no request to go on: text that follows text is the only sign."""

    @property
    def whole(self) -> str:
        return "\n\n".join(dict.fromkeys(filter(None, [*self._earlier, self._current])))

    def begin(self, message_id: object) -> None:
        if message_id == self._message_id:
            return
        if self._is_streaming:
            self._observer.text_withdrawn()
        self._message_id, self._is_streaming, self._follows_text = message_id, False, False
        if not self._continues:
            self._observer.text_ended()

    def stream(self, piece: str) -> None:
        self._observer.text(piece)
        self._is_streaming = True

    def add(self, block: str) -> None:
        if not self._is_streaming:
            self._observer.text(block)
        extends = self._continues or self._follows_text
        self.is_in_pieces = extends or bool(self._earlier)
        self._current = self._current + block if extends else block
        self._follows_text, self._continues = True, self.resumes_unasked
        self._is_streaming = self.used_tools_since = False

    def tool_used(self) -> None:
        # A new id cannot be relied on to end the text: some relays have one for all responses.
        self.used_tools_since, self._continues, self._follows_text = True, False, False

    def interject(self, message: Event) -> None:
        """Claude speaks to the model in the user's place."""
        if self.used_tools_since or not text_of(message):
            return
        if any(map(message.get, _WITHDRAWALS)):
            self._observer.text_withdrawn()
            self.discard()
        elif asks_to_resume(message):
            self._continues = True
        elif self.resumes_unasked or not self._continues:
            self.finish()

    def finish(self) -> None:
        """The model is done, though a hook may yet make it go on."""
        if self._current and not self.used_tools_since:
            self._observer.text_ended()
            self._earlier.append(self._current)
            self._current, self._continues, self.is_in_pieces = "", False, True

    def discard(self) -> None:
        self._current, self._continues = "", False

    def turn_ended(self) -> None:
        self._continues = False
