"""A new worktree is ready to use, with the project's real tools."""

import shutil
import sys

import pytest

from tests.sandbox.confined import require_bubblewrap
from tests.support.model import call, say
from tests.support.sandbox import finish

WORKER = ("--full-auto", "--json", "-w=task")
TASK = ".claude/worktrees/task"
PROJECT = """
    git init -qb main ../library; cd ../library; echo library > f; git add f; git commit -qm a
    cd ../project; git init -qb main; git lfs install --local; git-crypt init
    git -c protocol.file.allow=always submodule -q add ../library vendor/library
    printf '%s\\n' '*.bin filter=lfs' '*.crypt filter=git-crypt' > .gitattributes
    for name in edited.bin same.bin edited.crypt same.crypt; do echo "plain $name" > $name; done
    git add -A; git commit -qm files
    mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_
    printf '#!/bin/sh\\nexec sh .husky/"${0##*/}"\\n' > .husky/_/pre-commit
    chmod +x .husky/_/pre-commit; cp .husky/_/pre-commit .husky/_/post-checkout
    touch .husky/pre-commit .husky/post-checkout; git add .husky; git commit -qm hooks
    for hook in pre-commit post-checkout; do echo "touch $hook.ran" > .husky/$hook; done
    echo '*.ran' > .gitignore; git add -A; git commit -qm hooks
"""


@pytest.fixture
def project(roba):
    """A repository with git-lfs, git-crypt, a submodule and hooks laid out as husky's."""
    if not (shutil.which("git-lfs") and shutil.which("git-crypt")):
        pytest.skip("it needs git-lfs and git-crypt")
    assert roba.shell(PROJECT).ok


@pytest.fixture(params=[[], ["--sandbox"]], ids=["unconfined", "sandbox"])
def worker(request):
    if request.param:
        require_bubblewrap()
    return [*WORKER, *request.param]


def test_filters_submodules_and_hooks_work_there(roba, model, project, worker):
    config = (roba.project / ".git/config").read_text()
    work = "cat same.* vendor/library/f; git status -s; touch same.*; echo more | tee -a edited.*"
    model.script(call("Bash", command=work), say("done"))
    own = roba(*worker, "--commit", "--patch-out=../p.diff", "go").ok.result["roba"]
    assert model.last.tool_results == ["plain same.bin\nplain same.crypt\nlibrary\nmore"]
    assert [file["path"] for file in own["changes"]["files"]] == ["edited.bin", "edited.crypt"]
    assert roba.has(f"{TASK}/post-checkout.ran")
    assert roba.has(f"{TASK}/pre-commit.ran")
    assert ((roba.project / ".git/config").read_text(), own["warnings"]) == (config, [])
    assert roba.shell("git apply --check ../p.diff").ok
    assert roba.shell(own["changes"]["merge_command"]).ok
    assert roba.shell("cat edited.*").ok.out == "plain edited.bin\nmore\nplain edited.crypt\nmore\n"
    assert "plain" not in roba.shell("git cat-file --batch-all-objects --batch | strings").ok.out
    assert roba.shell(roba("worktree", "list", "--json").ok.result[1]["remove_command"]).ok
    assert not roba.has(TASK)


def test_runs_at_once_leave_the_hooks_path_as_it_was(roba):
    roba.commit()
    roba.write("hooks/pre-commit")
    roba.git("config", "core.hooksPath", "hooks")
    for process in [roba.start(f"-w=task-{number}", "go") for number in range(3)]:
        assert finish(process).ok
    assert roba.git("config", "core.hooksPath") == "hooks"


FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "hooked":
            return importlib.util.spec_from_file_location(name, {source!r})
sys.meta_path.append(Finder)
"""


def test_a_check_judges_the_worktrees_code_from_its_own_folder(roba, worker):
    for name in ("api/src/listed.py", "api/renamed.py", "packages/ui/index.js", "bin/tool"):
        roba.write(name, "#!/bin/echo\n").chmod(0o755)
    roba.write(".gitignore", ".venv\nnode_modules\n__pycache__\n")
    python = "python -c 'import listed, hooked; print(listed.__file__, hooked.__file__)'"
    node = "readlink -f ../node_modules/@app/ui"
    roba.write("api/roba.toml", f'check = ["pwd; {python}; {node}; tool"]')
    roba.commit()
    assert roba.run([sys.executable, "-m", "venv", "--without-pip", ".venv"]).ok
    packages = next(roba.project.glob(".venv/lib/*/site-packages"))
    (packages / "__editable__.pth").write_text(f"{roba.project}/api/src\nimport __editable__x\n")
    (packages / "__editable__x.py").write_text(
        FINDER.format(source=f"{roba.project}/api/renamed.py")
    )
    assert roba.shell("mkdir -p node_modules/@app; ln -s ../../packages/ui node_modules/@app").ok
    path = f"{roba.project}/.venv/bin:{roba.project}/bin:{roba.env['PATH']}"
    own = roba(*worker, "go", cwd="api", env={"PATH": path}).ok.result["roba"]
    names = ("api", "api/src/listed.py", "api/renamed.py", "packages/ui", "bin/tool")
    assert own["checks"][0]["output"].split() == [f"{roba.project}/{TASK}/{each}" for each in names]


def test_a_filter_that_the_model_rewrites_is_confined(roba, model):
    require_bubblewrap()
    roba.write("clean.sh", "base64")
    roba.write(".gitattributes", "*.txt filter=own")
    roba.git("init", "--quiet")
    roba.git("config", "filter.own.clean", "sh clean.sh")
    roba.commit()
    rewritten = f"touch {roba.home}/escaped; base64"
    model.script(
        call("Read", file_path="clean.sh"),
        call("Write", file_path="clean.sh", content=rewritten),
        call("Write", file_path="new.txt", content="new"),
        say("done"),
    )
    assert roba("--writable", "--patch-out=../p.diff", "go").ok
    assert "+bmV3" in (roba.folder / "p.diff").read_text()
    assert not (roba.home / "escaped").exists()
