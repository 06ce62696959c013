"""`make demo`: the installed roba and the real claude, with a scripted model behind them."""

import subprocess
import tempfile
from pathlib import Path

from tests.support.sandbox import Sandbox


def show(roba, command):
    print(f"\n$ {command}", flush=True)
    streams = {"stdin": subprocess.DEVNULL, "env": roba.env, "cwd": roba.project}
    subprocess.run(["bash", "-c", command], **streams)


def main():
    print("roba and the claude binary are real. The model is scripted, so no account is needed.")
    print("Whatever it is asked, it tries to write roba-sample.txt.")
    with tempfile.TemporaryDirectory(prefix="demo-") as folder:
        roba = Sandbox(Path(folder), model=None)
        show(roba, "roba --show-permissions")
        show(roba, 'roba --replay sample "explain this project"')
        assert not roba.has("roba-sample.txt")
        show(roba, "roba --replay sample --ask-tool Write")
        show(roba, "roba --replay sample --ask-tool Write --check 'test -s *.txt' -c --approve")
        show(roba, "cat roba-sample.txt")
        assert roba.has("roba-sample.txt")
        print("\nNext, the scripted model tries to get out of the unattended worker.")
        show(roba, "roba policy prove --full-auto --sandbox")


if __name__ == "__main__":
    main()
