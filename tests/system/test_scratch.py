import subprocess
import sys

from roba.system.scratch import scratch_folder
from tests.support.sandbox import wait_until

KILLED = """
import os
from roba.system.scratch import scratch_folder
with scratch_folder(os.environ) as folder:
    (folder / "file").touch()
    os.kill(os.getpid(), 9)
"""


def test_the_folder_is_private_and_goes_after_the_last_script(tmp_path):
    with scratch_folder({"TMPDIR": str(tmp_path)}, 'mv "$1/kept" "$1/.."') as folder:
        assert folder.stat().st_mode & 0o777 == 0o700
        (folder / "kept").touch()
        (folder / "locked").mkdir(0)
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


def test_the_folder_goes_after_sigkill(tmp_path):
    done = subprocess.run([sys.executable, "-c", KILLED], env={"TMPDIR": str(tmp_path)})
    assert done.returncode == -9
    wait_until(lambda: not any(tmp_path.iterdir()))
