import contextlib
import re

import pytest

from roba.vet import Options, ToolError
from roba.vet.change.repository import open_scratch_repository
from roba.vet.change.selection import select_change
from roba.vet.passes.tools import SnapshotTools
from roba.vet.result.coverage import SkipReason
from tests.support.changes import add_submodule, coverage, finds_nothing, review_with
from tests.support.reviews import make_change

KIB = 1024


@pytest.fixture
def tools(roba):
    """Takes the snapshot, and gives a function that calls a tool."""
    roba.git("init", "--initial-branch=main")
    with contextlib.ExitStack() as stack:

        def take(**options):
            workspace = stack.enter_context(open_scratch_repository(roba.project, roba.env))
            navigator = SnapshotTools(select_change(workspace, Options(**options)))
            by_name = {tool.name: tool for tool in navigator.tools()}
            return lambda name, **arguments: by_name[name].run(arguments)

        yield take


def pages(use, tool, key, **arguments):
    """Follows each notice of where to go on."""
    while True:
        page = use(tool, **arguments)
        assert len(page.encode()) <= 64 * KIB
        more = re.search(rf"\n\[.*go on at {key} (\d+)]$", page)
        yield (page[: more.start()] if more else page).split("\n")
        if not more:
            return
        arguments[key] = int(more[1])


def test_a_file_is_read_with_line_numbers(roba, tools):
    roba.write("src/a.py", b"\xef\xbb\xbfone\r\ntwo\x0cstill\r\nthree")
    roba.write("empty")
    use = tools()
    assert use("read_file", path="./src/a.py") == "1\tone\n2\ttwo\x0cstill\n3\tthree"
    assert use("read_file", path="src/a.py", start_line=3, end_line=9) == "3\tthree"
    assert use("read_file", path="empty") == "[empty]"
    with pytest.raises(ToolError, match="has 3 lines"):
        use("read_file", path="src/a.py", start_line=4)


def test_long_files_come_in_windows_and_long_lines_are_cut(roba, tools):
    roba.write("many", "x\n" * 4500)
    roba.write("wide", ("é" * 500 + "\n") * 200)
    roba.write("one", "é" * 40 * KIB)
    use = tools()
    assert list(map(len, pages(use, "read_file", "start_line", path="many"))) == [2000, 2000, 500]
    assert sum(map(len, pages(use, "read_file", "start_line", path="wide"))) == 200
    line = use("read_file", path="one")
    assert (line[-7:], len(line.encode()) // KIB) == ("é [cut]", 32)


def test_a_search_gives_path_line_and_text_whatever_the_settings(roba, tools):
    roba.write("~/.gitconfig", "[grep]\npatternType=fixed\ncolumn=true\n[color]\ngrep=always\n")
    roba.write(".git/info/attributes", "* binary\n")
    roba.write("Ávila/a.py", b"no\r\n-Needle 1\r\n")
    roba.write("line\nbreak", "needle 2\n")
    roba.write("top.py", "needle 3\n")
    roba.write("photo", b"needle 4\0\n")
    use = tools()
    assert use("grep_repo", pattern="needle [0-9]+") == "line\nbreak:1:needle 2\ntop.py:1:needle 3"
    assert use("grep_repo", pattern="-N", path="Ávila/") == "Ávila/a.py:2:-Needle 1"
    assert use("grep_repo", pattern="needle", path="**/*.py", ignore_case=True).count("\n") == 1
    with pytest.raises(ToolError, match="Unmatched"):
        use("grep_repo", pattern="(")
    with pytest.raises(ToolError, match="nothing was searched"):
        use("grep_repo", pattern="needle", path="*.{py,js}")


@pytest.mark.parametrize(("line", "count", "shown"), [("x", 300, 200), ("x" * 5000, 32, 31)])
def test_a_search_says_when_it_is_cut(roba, tools, line, count, shown):
    roba.write("a", f"{line}\n" * count)
    *matches, notice = tools()("grep_repo", pattern="x").split("\n")
    assert (len(matches), notice) == (shown, "[there may be more; narrow the search]")
    assert max(map(len, matches)) <= 2 * KIB + len(" [cut]")


def test_a_search_that_never_ends_is_stopped(roba, tools, monkeypatch):
    monkeypatch.setattr("roba.vet.change.snapshot._SEARCH_SECONDS", 0.2)
    roba.write("a", "a" * 3000 + "\n")
    with pytest.raises(ToolError, match="too long"):
        tools()("grep_repo", pattern=r"(a*)*(a*)*\1\2\1$")
    assert len(roba.processes()) == 1  # the reader of the snapshot


def test_files_are_listed_by_folder_or_glob_in_pages(roba, tools):
    for name in ("[id].tsx", "a.py", "src/b.py", "srcs/c", *(f"many/{n}" for n in range(501))):
        roba.write(name)
    use = tools()
    assert use("list_files", path="./src/") == "src/b.py"
    assert use("list_files", path="**/*.py") == "a.py\nsrc/b.py"
    assert use("list_files", path="[id].tsx") == "[id].tsx"
    assert list(map(len, pages(use, "list_files", "offset"))) == [500, 5]


def test_the_diff_comes_whole_in_windows(roba, tools):
    roba.write("src/big", "".join(f"{n:99}\n" for n in range(1500)))
    roba.write("small", "one\n")
    use = tools()
    assert use("git_diff", path="small") == "# small (added)\n@@ -0,0 +1,1 @@\n+one"
    assert sum(map(len, pages(use, "git_diff", "offset", path="src"))) == 1502
    assert sum(map(len, pages(use, "git_diff", "offset"))) == 1505


def test_a_path_that_the_change_took_away_says_what_became_of_it(roba, tools):
    make_change(roba)
    assert roba.shell("git mv report.py moved.py; rm stats.py").ok
    use = tools()
    with pytest.raises(ToolError, match=r"renamed it to moved\.py"):
        use("read_file", path="report.py")
    with pytest.raises(ToolError, match="deleted it"):
        use("read_file", path="stats.py")
    assert "-def mean(values):" in use("git_diff", path="stats.py")


def test_no_tool_shows_what_is_outside_ignored_secret_or_excluded(roba, tools):
    roba.write("private/same", "hunter2\n")
    roba.write("private/edited", "before\n")
    roba.write(".gitignore", "ignored\n")
    roba.commit()
    hidden = ["../home/file", ".env", "ignored", "private/edited", "private/new", ".git/file"]
    for name in hidden:
        roba.write(name, "hunter2\n")
    (roba.project / "link").symlink_to("../home/file")
    (roba.project / "folder").symlink_to("../home")
    use, answers = tools(excludes=["private"]), []
    for path in [*hidden, "private/same", f"{roba.home}/file", "link", "folder/file", "", ":/"]:
        for tool in ("read_file", "grep_repo", "list_files", "git_diff"):
            try:
                answers.append(use(tool, path=path, pattern="hunter"))
            except ToolError as refusal:
                answers.append(str(refusal))
    assert not [answer for answer in answers if "hunter2" in answer]
    assert "A symbolic link to ../home/file" in answers
    assert "The content of private/same is unavailable: excluded." in answers


def test_a_submodule_is_unavailable_and_not_empty(roba, tools):
    add_submodule(roba)
    use = tools()
    for tool in ("read_file", "grep_repo", "list_files"):
        with pytest.raises(ToolError, match="is a submodule"):
            use(tool, path="vendored/helper.py", pattern="helper")
    assert "not searched" in use("grep_repo", pattern="def helper")
    assert "vendored [content unavailable" in use("list_files")


@pytest.mark.parametrize(
    "arguments", [{}, {"path": "a\0"}, {"path": "a", "start_line": 0}, {"path": "\ud800"}]
)
def test_bad_arguments_are_told_to_the_model(tools, arguments):
    with pytest.raises(ToolError, match=r"^(path|start_line): "):
        tools()("read_file", **arguments)


def test_a_survey_counts_as_read_only_what_was_opened(roba):
    for name in ("whole", "half", "unopened"):
        roba.write(name, "one\ntwo\n")
    roba.commit()

    def surveyor(task):
        read = next(tool.run for tool in task.tools if tool.name == "read_file")
        for path, line in (("whole", 1), ("whole", 2), ("half", 1)):
            read({"path": path, "start_line": line, "end_line": line})
        return finds_nothing(task)

    assert coverage(review_with(roba, surveyor, scope="repo")) == {
        "whole": ("read", None),
        "half": ("partly_read", SkipReason.NOT_OPENED.value),
        "unopened": ("skipped", SkipReason.NOT_OPENED.value),
    }
