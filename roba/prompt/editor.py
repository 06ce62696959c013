"""Writing the prompt in the user's editor."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from roba.errors import RobaError, UsageError
from roba.prompt.limits import FILE_LIMIT
from roba.system.files import read_text

CUT_LINE = "------------------------ >8 ------------------------"


def edit_prompt(environ: Mapping[str, str], earlier_answers: Sequence[str]) -> str:
    editor = environ.get("VISUAL") or environ.get("EDITOR") or "vi"
    note = "Write the prompt above this line. All from the line down is dropped."
    with tempfile.TemporaryDirectory(prefix="roba-") as folder:
        path = Path(folder, "prompt.md")
        text = "\n\n".join([f"\n\n{CUT_LINE}\n{note}", *earlier_answers])
        path.write_text(f"{text}\n", "utf-8", errors="replace")
        # Like git, take the variable as shell text, so that `code --wait` works.
        if status := subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path], env=environ):
            raise RobaError(f"the editor `{editor}` ended with status {status}; nothing was sent")
        prompt = read_text(path, FILE_LIMIT, UsageError).partition(CUT_LINE)[0].strip()
    if not prompt:
        raise UsageError("the editor left the prompt empty; nothing was sent")
    return prompt
