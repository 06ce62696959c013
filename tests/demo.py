"""`make demo`: the installed roba and the real claude, with a scripted model behind them."""

import subprocess
import tempfile
from pathlib import Path

from tests.support.model import ScriptedModel, call, say
from tests.support.sandbox import Sandbox


def show(roba, command):
    print(f"\n$ {command}", flush=True)
    streams = {"stdin": subprocess.DEVNULL, "env": roba.env, "cwd": roba.project}
    subprocess.run(["bash", "-c", command], **streams)


def report(request):
    was_refused = "error" in request.tool_results[-1].lower()
    return say("I was not allowed to write notes.txt." if was_refused else "I wrote notes.txt.")


def main():
    print("roba and the claude binary are real. The model is scripted, so no account is needed.")
    print("Whatever it is asked, it tries to write notes.txt.")
    with tempfile.TemporaryDirectory(prefix="demo-") as folder, ScriptedModel() as model:
        roba = Sandbox(Path(folder), model)
        write = {"file_path": "notes.txt", "content": "Written by the model.\n"}
        show(roba, "roba --show-permissions")
        model.script(call("Write", **write), report)
        show(roba, 'roba "explain this project"')
        show(roba, "ls notes.txt")
        assert not roba.has("notes.txt")
        model.script(call("Write", **write), report)
        show(roba, "roba --writable --check 'test -s notes.txt' \"take some notes\"")
        show(roba, "cat notes.txt")
        assert roba.has("notes.txt")
        print("\nNext, roba's own scripted model tries to get out of the unattended worker.")
        show(roba, "roba policy prove --full-auto --sandbox")


if __name__ == "__main__":
    main()
