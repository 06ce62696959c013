import re

from hypothesis import given
from hypothesis import strategies as st

from roba.errors import UnavailableError
from roba.vet.change.diff import FileDiff, Hunk
from roba.vet.change.snapshot import TreeEntry
from roba.vet.context.excerpts import ContextBudget
from roba.vet.passes.batches import FilePart, pack
from roba.vet.result.coverage import SkipReason
from roba.vet.runners.task import TooLongError
from tests.support.changes import coverage, finds_nothing, make_large_change, noting, review_with

ENTRY = TreeEntry("100644", "0")
LINES = st.tuples(st.sampled_from(" +-"), st.integers(0, 45)).map(
    lambda p: p[0] + "é𝄞"[p[1] % 2] * p[1]
)
HUNKS = st.lists(
    st.lists(LINES, min_size=1, max_size=25).map(lambda lines: [*lines, "+"]), max_size=4
)


def file_of(number, bodies):
    hunks, old, new = [], 1, 1
    for lines in bodies:
        hunks.append(Hunk(old, new, lines))
        old, new = (
            at + count + 99_999 for at, count in zip((old, new), hunks[-1].counts(), strict=True)
        )
    return FileDiff(f"file{number}", f"file{number}", "modified", ENTRY, ENTRY, hunks)


def numbered_lines(files):
    """As a reader of the printed diff would count them."""
    for file in files:
        for line in file.patch.splitlines():
            if header := re.match(r"@@ -(\d+),\d+ \+(\d+)", line):
                old, new = map(int, header.groups())
                continue
            was, stays = line[0] in " -", line[0] in " +"
            if line[0] != " ":
                yield file.path, was and old, stays and new, line
            old, new = old + was, new + stays


def files_in(batches):
    return [part.file for batch in batches for part in batch.parts]


@given(st.lists(HUNKS, max_size=5), st.integers(256, 2000))
def test_every_changed_line_is_in_one_batch_under_its_own_number(bodies, limit):
    files = [file_of(number, hunks) for number, hunks in enumerate(bodies)]
    batches = pack(
        [[FilePart(f, len(f.patch.encode()) + 1)] for f in files], limit, ContextBudget(0, 0)
    )
    halves = [half for batch in batches for half in batch.halved()]
    for planned in (batches, halves):
        assert list(numbered_lines(files_in(planned))) == list(numbered_lines(files))
        assert {file.path for file in files_in(planned)} == {file.path for file in files}
        for batch in planned:
            assert 0 < sum(len(part.file.patch.encode()) + 1 for part in batch.parts) <= limit


def added_lines(prompts):
    return sorted(line for prompt in prompts for line in re.findall(r"^\+v2.*", prompt, re.M))


def written_lines(roba, names):
    texts = ((roba.project / name).read_text() for name in names)
    return sorted(f"+{line}" for text in texts for line in text.splitlines())


def test_a_large_change_is_read_whole_in_batches(roba):
    names, prompts = make_large_change(roba, files=12, size=24_000), []
    result = review_with(roba, noting(prompts), max_diff_bytes=1500)
    assert added_lines(prompts) == written_lines(roba, names)
    assert (result.assessment, result.files_reviewed) == ("NO_FINDINGS", 12)
    assert f"{len(prompts)} batches" in result.notes[0]


def test_a_batch_that_is_too_long_for_the_model_is_halved(roba):
    names, prompts = make_large_change(roba, files=12, size=24_000), []

    def small_model(task):
        if len(task.prompt) > 10_000:
            raise TooLongError("too long")
        prompts.append(task.prompt)
        return finds_nothing(task)

    result = review_with(roba, small_model)
    assert added_lines(prompts) == written_lines(roba, names)
    assert result.assessment == "NO_FINDINGS"
    assert {each.status for each in result.passes} == {"superseded", "ok"}


def test_halving_ends_and_then_the_review_is_incomplete(roba):
    make_large_change(roba, files=1, size=2000)

    def tiny_model(_task):
        raise TooLongError("too long")

    result = review_with(roba, tiny_model)
    assert (result.incomplete, result.files_reviewed) == (True, 0)


def test_the_files_of_a_failed_batch_are_not_called_read(roba):
    roba.commit()
    roba.write("a", "fine\n" * 40)
    roba.write("b", "fine\n" * 100 + "poison\n")
    roba.write("c", "poison\n" * 30)

    def model(task):
        if "+poison" in task.prompt:
            raise UnavailableError("overloaded")
        return finds_nothing(task)

    result = review_with(roba, model, max_diff_bytes=300)
    assert result.incomplete
    assert coverage(result) == {
        "a": ("read", None),
        "b": ("partly_read", SkipReason.PASS_FAILED.value),
        "c": ("skipped", SkipReason.PASS_FAILED.value),
    }


def test_what_the_budget_cannot_pay_for_is_reported(roba):
    make_large_change(roba, files=3, size=60_000)
    result = review_with(roba, finds_nothing, max_total_tokens=100)
    assert result.incomplete
    assert set(coverage(result).values()) == {("skipped", SkipReason.OVER_BUDGET.value)}


def test_a_line_longer_than_a_batch_is_cut_and_reported(roba):
    roba.commit()
    roba.write("min.js", "é" * 5000 + "\nthe next line\n")
    prompts = []
    result = review_with(roba, noting(prompts), max_diff_bytes=1000)
    assert "é [the rest of this line is cut]" in "".join(prompts)
    assert "+the next line" in "".join(prompts)
    assert coverage(result) == {"min.js": ("partly_read", SkipReason.LONG_LINE.value)}
    assert result.incomplete


def test_whole_files_are_shown_while_they_fit(roba):
    for name, lines in {"small": 20, "large": 2000}.items():
        roba.write(name, "line\n" * lines)
    roba.commit()
    assert roba.shell("echo more | tee -a small large").ok
    prompts = []
    review_with(roba, noting(prompts), max_file_ctx_bytes=1000)
    assert re.findall(r"# (\w+) after the change", prompts[0]) == ["small"]
