"""The model's answer, put together from its pieces. Claude reports only the last of them."""

from roba.claude.observer import Observer
from roba.claude.wire import Event, text_of

_RESUME_REQUESTS = ("Output token limit hit", "Your response above was cut off")
_WITHDRAWALS = ("retracted_message_uuids", "refused_message_id")


class AnswerText:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._earlier: list[str] = []
        """Finished answers, after each of which a hook made the model go on."""
        self._current = ""
        self._message_id: object = None
        self._text_message_id: object = None
        self._continues = self._is_streaming = False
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
        self._message_id, self._is_streaming = message_id, False
        if not self._continues:
            self._observer.text_ended()

    def stream(self, piece: str) -> None:
        self._observer.text(piece)
        self._is_streaming = True

    def add(self, block: str) -> None:
        if not self._is_streaming:
            self._observer.text(block)
        extends = self._continues or self._text_message_id == self._message_id
        self.is_in_pieces = extends or bool(self._earlier)
        self._current = self._current + block if extends else block
        self._text_message_id, self._continues = self._message_id, self.resumes_unasked
        self._is_streaming = self.used_tools_since = False

    def tool_used(self) -> None:
        self.used_tools_since, self._continues = True, False

    def interject(self, message: Event) -> None:
        """Claude speaks to the model in the user's place."""
        if self.used_tools_since or not (said := text_of(message)):
            return
        if any(map(message.get, _WITHDRAWALS)):
            self._observer.text_withdrawn()
            self.discard()
        elif said.startswith(_RESUME_REQUESTS):
            self._continues = True
        elif self._current and (self.resumes_unasked or not self._continues):
            self._earlier.append(self._current)
            self._current, self._continues, self.is_in_pieces = "", False, True

    def discard(self) -> None:
        self._current, self._continues = "", False

    def turn_ended(self) -> None:
        self._continues = False
