"""What the finder would have seen of real defects: `make bench ONLY=reach REPO=PATH`.

Each fix commit is blamed back to the change that wrote the faulty lines, and that change is
reviewed with no model. Functions and callers are found here without tree-sitter, so that roba does
not mark its own work: by Python's `ast`, and for Go by gofmt's layout and a search for `name(`.
"""

import ast
import functools
import os
import re
import statistics
import subprocess
import sys
import warnings
from collections import defaultdict
from itertools import islice
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from roba import vet
from roba.system.git import find_root

_FIX = re.compile(r"\b(fix(e[sd])?|bug|regression|crash)\b", re.IGNORECASE)
_NO_DEFECT = re.compile(r"typo|lint|doc|test|style|typing|mypy|comment|format", re.IGNORECASE)
_TEST = re.compile(r"(^|/)tests?/|_test\.go$")
_SECTION = re.compile(r"^# ([^\n]*)\n\n(`{3,})\w*\n(.*?)\n\2$", re.MULTILINE | re.DOTALL)
_GO_FUNCTION = re.compile(
    r"^func (\([^)]*\) )?(\w+)(?:[^\n]*\}$|.*?^\}$)", re.MULTILINE | re.DOTALL
)
_MOST_FIXED_LINES, _MOST_FILES = 30, 100


class Function(NamedTuple):
    path: str
    name: str
    lines: range
    is_method: bool


class Case(NamedTuple):
    commit: str
    function: Function


class History:
    def __init__(self, folder):
        self.folder = folder

    def git(self, *arguments):
        done = subprocess.run(["git", "-C", self.folder, *arguments], capture_output=True)
        return done.stdout.decode(errors="replace")

    def cases(self):
        """One for each change, from the latest fix back."""
        seen = set()
        for entry in self.git("log", "--no-merges", "--format=%H %s").splitlines():
            fix, _, subject = entry.partition(" ")
            if _FIX.search(subject) and not _NO_DEFECT.search(subject):
                case = next(self._culprits(fix), None)
                if case and case.commit not in seen:
                    seen.add(case.commit)
                    yield case

    def _culprits(self, fix):
        removed, path = [], None
        diff = self.git("diff", "-U0", "--no-renames", f"{fix}^", fix, "--", "*.py", "*.go")
        for line in diff.splitlines():
            if line.startswith("--- a/"):
                path = line[6:]
            elif (
                (hunk := re.match(r"@@ -(\d+)(?:,(\d+))?", line))
                and hunk[2] != "0"
                and not _TEST.search(path)
            ):
                removed.append((path, int(hunk[1]), int(hunk[2] or 1)))
        if sum(count for *_, count in removed) > _MOST_FIXED_LINES:
            return
        for path, first, count in removed:
            blame = self.git(
                "blame", "--line-porcelain", f"-L{first},+{count}", f"{fix}^", "--", path
            )
            origins = re.findall(r"^(\w{40}) (\d+).*?^filename (.*?)\n\t", blame, re.M | re.S)
            for commit, line, old_path in origins:
                files = self.git("diff", "--name-only", f"{commit}^", commit).count("\n")
                function = self._function_at(commit, old_path, int(line))
                if function and 0 < files <= _MOST_FILES:
                    yield Case(commit, function)

    def _function_at(self, commit, path, line):
        find = _go_functions if path.endswith(".go") else _python_functions
        functions = find(path, self.git("show", f"{commit}:{path}"))
        return next((each for each in functions if line in each.lines), None)

    def callers(self, commit, function):
        """The path and line of each call, in source and in tests."""
        path, name, _, is_method = function
        calls, place = [], "*" + os.path.splitext(path)[1]
        for row in self.git("grep", "-nwF", "-e", name, commit, "--", place).splitlines():
            _, where, line, text = row.split(":", 3)
            pattern = rf"\.{name}\(" if is_method else rf"\b{name}\("
            if path.endswith(".go") and dirname(where) != dirname(path):
                if not name[0].isupper():
                    continue
                pattern = pattern if is_method else rf"\.{name}\("
            if re.search(pattern, text) and self._is_code(commit, where, int(line), name, text):
                calls.append((where, int(line)))
        return calls

    def _is_code(self, commit, path, line, name, text):
        """Whether the line calls the name, and is no definition, comment or docstring's example."""
        if path.endswith(".go"):
            return not re.match(r"\s*(//|func )", text)
        return (name, line) in _python_calls(self.git("show", f"{commit}:{path}"))


@functools.cache
def _python_calls(text):
    calls = (node.func for node in ast.walk(_parsed(text)) if isinstance(node, ast.Call))
    return {(getattr(f, "attr", None) or getattr(f, "id", None), f.end_lineno) for f in calls}


def _parsed(text):
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError:
        return ast.parse("")


def _python_functions(path, text):
    def walk(node, owner):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                lines = range(child.lineno, child.end_lineno + 1)
                if owner and child.name == "__init__":
                    yield Function(path, owner, lines, False)
                else:
                    yield Function(path, child.name, lines, bool(owner))
            else:
                yield from walk(child, child.name if isinstance(child, ast.ClassDef) else owner)

    return list(walk(_parsed(text), None))


def _go_functions(path, text):
    for match in _GO_FUNCTION.finditer(text):
        first = text.count("\n", 0, match.start()) + 1
        yield Function(
            path, match[2], range(first, first + match[0].count("\n") + 1), bool(match[1])
        )


def lines_shown(prompt):
    """By path, the numbers of the lines after the change that the prompt holds."""
    shown = defaultdict(set)
    for heading, _, body in _SECTION.findall(prompt):
        if excerpt := re.match(r"(?:Parts of )?(.*) after the change", heading):
            shown[excerpt[1]].update(map(int, re.findall(r"^(\d+)\t", body, re.MULTILINE)))
        elif diff := re.match(r"Diff of (.*?) \(", heading):
            for first, count in re.findall(r"^@@ -\S+ \+(\d+),(\d+) @@", body, re.MULTILINE):
                shown[diff[1]].update(range(int(first), int(first) + int(count)))
    return shown


def finder_view(folder, case, **options):
    """The bytes of all the finder's prompts, and the lines of the one with most of the function."""
    tasks = []
    chosen = vet.Options(base=f"{case.commit}^", head=case.commit, no_verify=True, **options)
    environ = {"PATH": os.environ["PATH"], "HOME": os.devnull}
    vet.review(
        chosen, cwd=folder, environ=environ, runner=lambda t: tasks.append(t) or {"findings": []}
    )
    path, _, lines, _ = case.function
    views = [lines_shown(task.prompt) for task in tasks] or [defaultdict(set)]
    size = sum(len((task.instructions + task.prompt).encode()) for task in tasks)
    return size, max(views, key=lambda shown: len(shown[path].intersection(lines)))


def measure(history, cases, **options):
    sizes, whole, in_source, everywhere = [], [], [], []
    for case in cases:
        size, shown = finder_view(history.folder, case, **options)
        calls = {(path, line): line in shown[path] for path, line in history.callers(*case)}
        own = [is_shown for (path, _), is_shown in calls.items() if not _TEST.search(path)]
        sizes.append(size)
        whole.append(shown[case.function.path].issuperset(case.function.lines))
        in_source += [all(own)] if own else []
        everywhere += [all(calls.values())] if calls else []
        print(
            f"  {case.commit[:10]} {case.function.name:32} {size / 1000:5.0f} KB  "
            f"function {'whole' if whole[-1] else 'CUT':5}  "
            f"calls {sum(calls.values())}/{len(calls)}",
            flush=True,
        )
    print(f"the whole function: {sum(whole)} of {len(whole)}")
    print(f"all callers in source: {sum(in_source)} of {len(in_source)}")
    print(f"all callers, with those in tests: {sum(everywhere)} of {len(everywhere)}")
    print(
        f"prompts: median {statistics.median(sizes) / 1000:.0f} KB, most {max(sizes) / 1000:.0f} KB"
    )


def main():
    folder = os.environ.get("REPO", "")
    if not (os.path.isdir(folder) and find_root(Path(folder).resolve())):
        sys.exit("name a clone of Python or Go, not a bare one: make bench ONLY=reach REPO=PATH")
    history = History(os.path.abspath(folder))
    cases = list(islice(history.cases(), int(os.environ.get("CHANGES", 20))))
    if not cases:
        sys.exit(f"{folder} has no fix to a function in Python or Go that can be blamed")
    for mode, options in {"default": {}, "--quick": {"quick": True}}.items():
        print(f"{mode}:")
        measure(history, cases, **options)


if __name__ == "__main__":
    main()
