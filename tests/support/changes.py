"""Changes of any size, and reviews of them in which a function plays the model."""

import os
import subprocess

from roba.vet import Options, review
from roba.vet.change.repository import open_scratch_repository
from roba.vet.change.selection import select_change

_LINES_A_FILE = 60


def make_large_change(roba, files=500, size=1_000_000, others=0):
    """A branch whose diff is about `size` bytes, in a repository with `others` unchanged files.

    A third of the files is edited in a commit, a third in the worktree, and a third is untracked.
    """

    def source(number, version):
        # An edited file's diff has every line twice.
        lines = _LINES_A_FILE * (2 if number % 3 == 2 else 1)
        width = max(size // files // (2 * _LINES_A_FILE) - 2, 1)
        return "".join(f"{f'v{version}_{number}_{n} = ':0<{width}}\n" for n in range(lines))

    def write(remainder):
        for number in range(remainder, files, 3):
            roba.write(names[number], source(number, 2))

    names = [f"src/part{number // 25}/module{number}.py" for number in range(files)]
    first = {name: source(n, 1) for n, name in enumerate(names) if n % 3 != 2}
    first |= {f"lib/part{n // 100}/other{n}.py": f"other = {n}\n" for n in range(others)}
    entries = (f"M 100644 inline {n}\ndata {len(text)}\n{text}\n" for n, text in first.items())
    opening = "commit refs/heads/main\ncommitter test <test@example.com> 0 +0000\ndata 0\n"
    roba.git("init", "--quiet", "--initial-branch=feature")
    roba.git("fast-import", "--quiet", stdin=opening + "".join(entries))
    roba.git("reset", "--quiet", "--hard", "main")
    write(0)
    roba.commit()
    write(1)
    write(2)
    return names


def select(roba, cwd=".", env=None, **options):
    """The change. Its snapshots can no longer be read."""
    with open_scratch_repository(roba.project / cwd, roba.env | (env or {})) as workspace:
        return select_change(workspace, Options(**options))


def patches(roba, **details):
    """The changed lines of each file that a model would be shown."""
    return {
        file.path: [line for hunk in file.hunks for line in hunk.lines if line[0] in "+-"]
        for file in select(roba, **details).readable
    }


def review_with(roba, runner, **options):
    options = Options(no_verify=True, **options)
    return review(options, cwd=roba.project, environ=roba.env, runner=runner)


def finds_nothing(_task):
    return {"findings": []}


def coverage(result):
    return {file.path: (file.status, file.reason) for file in result.coverage}


def contents(folder):
    """Every file beneath it, with its bytes."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def raw_git(roba, *arguments):
    """For output that is not UTF-8, or whose spaces matter."""
    argv = ["git", *map(os.fspath, arguments)]
    return subprocess.check_output(argv, cwd=roba.project, env=roba.env)


def add_submodule(roba, name="vendored"):
    roba.write("../library/helper.py", "def helper(): ...\n")
    roba.git("init", "../library")
    roba.git("-C", "../library", "add", "--all")
    roba.git("-C", "../library", "commit", "--message", "the library")
    roba.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", name)


def noting(prompts):
    """A model that finds nothing, and adds each prompt to the list."""
    return lambda task: prompts.append(task.prompt) or finds_nothing(task)


def finder_prompt(roba, **options):
    review_with(roba, noting(prompts := []), **options)
    (prompt,) = prompts
    return prompt
