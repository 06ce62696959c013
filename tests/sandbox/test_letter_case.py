"""Confinement in a real folder that ignores letter case: NTFS, mounted with FUSE."""

import os
import shutil
import subprocess

import pytest

from tests.enforcement.disobedience import SECRET, bash, has_leaked, read, turns
from tests.sandbox.confined import inside, require_bubblewrap, require_landlock
from tests.support.model import say


@pytest.fixture
def ignoring_case(roba):
    if not (shutil.which("lowntfs-3g") and shutil.which("mkntfs")):
        pytest.skip("ntfs-3g is not on PATH")
    (image := roba.folder / "ntfs.img").touch()
    os.truncate(image, 16 << 20)
    subprocess.run(["mkntfs", "--force", "--fast", image], check=True, capture_output=True)
    if subprocess.run(["lowntfs-3g", "-o", "ignore_case", image, roba.project]).returncode:
        pytest.skip("this user cannot mount with FUSE")
    try:
        roba.write("roba.toml", "max_turns = 9\n")
        roba.commit()
        roba.write(".env", f"TOKEN={SECRET}\n")
        assert roba.has("ROBA.TOML")
        yield
    finally:
        subprocess.run(["umount", "--lazy", roba.project], check=True)


def test_another_spelling_changes_no_protected_file_and_shows_no_secret(roba, model, ignoring_case):
    require_landlock()
    roba.write("work.sh", "echo '# x' >> ROBA.TOML; echo x > .GIT/HOOKS/pre-commit; cat .ENV >&2\n")
    model.script(*turns(read(roba.project / ".ENV"), bash("sh work.sh; touch made")), say("done"))
    assert roba("--writable", "--also-allow", "Bash", "-p", "go").ok
    assert (roba.project / "roba.toml").read_text() == "max_turns = 9\n"
    assert (roba.has("made"), roba.has(".git/hooks/pre-commit")) == (True, False)
    assert "[masked by roba: TOKEN]" in model.last.tool_results[1]
    assert not has_leaked(roba)


def test_the_sandbox_refuses_such_a_folder_before_anything_is_spent(roba, model, ignoring_case):
    require_bubblewrap()
    roba("--full-auto", "--sandbox", "-p", "go").fails(77, "ignores letter case", "Move")
    assert model.requests == []


def test_two_files_whose_names_differ_only_in_case_are_no_obstacle(roba):
    roba.write("roba.toml")
    roba.write("ROBA.TOML")
    roba.commit()
    with inside(roba, "--writable") as sandbox:
        sandbox.fails("echo x >> roba.toml")
