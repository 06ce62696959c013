"""The results file, and the sharing out of a spend cap."""

import contextlib
import json
import math
import os

import pytest

from roba.batch.input_queue import InputQueue
from roba.batch.inputs import of_text
from roba.batch.limits import Budget
from roba.batch.results import Result, ResultsFile, StoredResult
from roba.errors import CheckError, UnavailableError, UsageError
from tests.batch.support import lines_of

DONE = json.dumps({"key": "a", "version": 1, "result": {"roba": {"cost_usd": 0.5}}})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.jsonl"


@contextlib.contextmanager
def claimed(path):
    with contextlib.closing(ResultsFile(path)) as file:
        file.claim()
        yield file, list(file.records())


def failed(key):
    return Result(key, error=CheckError("no"))


@pytest.mark.parametrize("tail", ["", "\n", "\r\n", "\n{", '\n{"key": "b", "vers', "\n\0\0\0"])
def test_a_torn_last_line_is_cut_off_and_a_whole_one_kept(path, tail):
    path.write_text(DONE + tail)
    with claimed(path) as (file, records):
        file.append(failed("b"))
    assert records == [StoredResult("a", True, 0.5)]
    assert [line["key"] for line in lines_of(path.read_text())] == ["a", "b"]


def test_a_line_that_was_joined_to_a_torn_one_still_counts(path):
    path.write_text(f'\ufeff{{"key": "b", "res{DONE}\nnoise\n')
    with claimed(path) as (file, records):
        assert (records, file.damaged_lines) == ([StoredResult("a", True, 0.5)], 1)


@pytest.mark.parametrize("content", ["notes", '{"key": "a"}', '{\n  "version": 1\n}\n'])
def test_another_kind_of_file_is_left_alone(path, content):
    path.write_text(content)
    with pytest.raises(UsageError, match="holds no results"), claimed(path):
        pass
    assert path.read_text() == content


def test_one_batch_at_a_time(path):
    with claimed(path), pytest.raises(UnavailableError, match="another batch"), claimed(path):
        pass


def test_results_outlive_a_run_that_deletes_the_file(path):
    odd = os.fsdecode(b"\xff\n") + "\u2028"
    with claimed(path) as (file, _):
        file.append(failed(odd))
        path.unlink()
        file.append(failed("b"))
    with claimed(path) as (_, records):
        assert [record.key for record in records] == [odd, "b"]


@pytest.mark.parametrize(
    ("later", "goes_on"), [({"kind": "cancelled"}, True), ({"kind": "check"}, False)]
)
def test_an_interruption_stands_until_the_work_is_judged(path, later, goes_on):
    session = "9fceb02d-0ae5-98e9-5dc9-70b74767f193"
    errors = [{"kind": "budget", "session_id": session, "base": "--not-a-commit"}, later]
    path.write_text("".join(json.dumps({"key": "a", "error": error}) + "\n" for error in errors))
    with claimed(path) as (_, records), contextlib.closing(InputQueue()) as queue:
        queue.add(of_text("a"))
        for record in records:
            queue.apply_result(record, str)
        assert next(queue.pending()).failed_run == (session if goes_on else None, None, None)


def test_the_shares_in_flight_never_pass_the_cap():
    budget = Budget(10, None)
    assert (budget.reserve(4), budget.reserve(3)) == (10, None), "the first runs alone"
    budget.release(10)
    budget.count(2, ok=True)
    assert [budget.reserve(idle) for idle in (4, 3, 2)] == [4, 4, None]


def test_a_runs_own_cap_lets_several_start_at_once():
    budget = Budget(10, 4)
    assert [budget.reserve(idle) for idle in (4, 3, 2)] == [4, 4, None]
    assert Budget(None, None).reserve(1) == math.inf


def test_no_run_starts_that_the_rest_cannot_pay_for():
    budget = Budget(1, None)
    budget.count(0.4, ok=True)
    assert not budget.is_used_up
    budget.count(0.4, ok=True)
    assert budget.is_used_up
