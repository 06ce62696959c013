"""Writing the prompt in the user's editor."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roba.errors import RobaError, Signalled, UsageError, error_of
from roba.prompt.message import FILE_LIMIT
from roba.system.files import read_text, remove, write_atomic, write_new

CUT_LINE = "------------------------ >8 ------------------------"
_NOTE = "Write the prompt above this line. All from the line down is dropped."


class PromptFile:
    """The file that the user types in. It is removed only once its text is no longer needed."""

    def __init__(self, environ: Mapping[str, str], earlier_answers: Sequence[str]) -> None:
        self._environ = environ
        text = "\n\n".join([f"\n\n{CUT_LINE}\n{_NOTE}", *earlier_answers])
        self._template = f"{text}\n".encode(errors="replace")
        self._path: Path | None = None

    def edit(self) -> str:
        """Open the editor, and return what was typed above the cut line."""
        editor = self._environ.get("VISUAL") or self._environ.get("EDITOR") or "vi"
        self._path = path = Path(tempfile.mkdtemp(prefix="roba-"), "prompt.md")
        write_new(path, self._template, 0o600)
        # Like git, take the variable as shell text, so that `code --wait` works.
        command = ["/bin/sh", "-c", f'{editor} "$1"', "sh", str(path)]
        if status := subprocess.call(command, env=self._environ):
            raise RobaError(f"the editor `{editor}` ended with status {status}; nothing was sent")
        prompt = read_text(path, FILE_LIMIT, UsageError).partition(CUT_LINE)[0].strip()
        if not prompt:
            raise UsageError("the editor left the prompt empty; nothing was sent")
        write_atomic(path, f"{prompt}\n".encode())  # so that `-f` can send it again
        return prompt

    @contextlib.contextmanager
    def kept_on_failure(self) -> Iterator[None]:
        """Remove the file at the end, unless there is a failure, whose message then names it."""
        try:
            yield
        except (RobaError, Signalled) as failure:
            if self._has_typing():
                error = error_of(failure)
                error.args = (f"{error}; what you typed is kept in {self._path}",)
            else:
                self.discard()
            raise
        self.discard()

    def discard(self) -> None:
        if self._path:
            remove(self._path.parent)
            self._path = None

    def _has_typing(self) -> bool:
        if not (self._path and self._path.is_file()):
            return False
        if self._path.stat().st_size > len(self._template):
            return True
        return self._path.read_bytes().strip() not in (b"", self._template.strip())
