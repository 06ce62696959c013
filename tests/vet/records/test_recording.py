import hashlib
import json
import os
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from roba.errors import AuthError, FindingsError
from roba.vet.records.store import with_manifest_and_bundle
from tests.support.changes import contents, finds_nothing
from tests.support.records import finds_one, unpacked
from tests.support.reviews import AFTER, claim, found


def files_of(kept):
    return {
        str(path.relative_to(kept.folder)): data for path, data in contents(kept.folder).items()
    }


def assert_whole(kept):
    files = files_of(kept)
    assert unpacked(files.pop("bundle.tar.zst")) == files
    assert json.loads(files.pop("manifest.json"))["artifacts"] == [
        {"path": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in sorted(files.items())
    ]


def test_a_record_has_the_exact_input_responses_and_result(record):
    tasks = []
    review, kept = record(lambda task: tasks.append(task) or finds_one(task), max_turns=7)
    files = files_of(kept)
    assert files["passes/001-finder/prompt.md"].decode() == tasks[0].prompt
    assert files["passes/001-finder/instructions.md"].decode() == tasks[0].instructions
    assert files["passes/001-finder/response-001.raw"] == b"data: cut sh\xff\r\n"
    assert files["passes/001-finder/response-002.raw"] == b"data: whole\n\n"
    assert b"-    if not values:\n" in files["input.diff"]
    assert kept.review() == review
    run = json.loads(files["run.json"])
    assert (run["format"], run["run_id"], run["argv"]) == (1, review.run_id, ["roba", "vet"])
    assert (run["limits"]["max_turns"], run["roles"][0]["role"]) == (7, "finder")
    assert_whole(kept)


def test_the_same_artifacts_give_the_same_bundle():
    one, other = (
        with_manifest_and_bundle({"a": b"1", "b/c": b"2"}),
        with_manifest_and_bundle({"b/c": b"2", "a": b"1"}),
    )
    assert one == other != with_manifest_and_bundle({"a": b"1", "b/c": b"3"})


def test_an_empty_review_leaves_nothing(roba, record):
    assert record(uncommitted_only=True)[1] is None
    assert not record.store.folder.exists()
    assert roba.git("for-each-ref", "refs/roba") == ""


def test_a_record_is_private_whatever_the_umask(record):
    umask = os.umask(0)
    try:
        record()
    finally:
        os.umask(umask)
    base = record.store.folder.parent
    assert {path.stat().st_mode & 0o777 for path in (base, *base.rglob("*"))} == {0o700, 0o600}


def test_no_key_is_stored_though_it_is_echoed_or_in_the_change(roba, record):
    roba.user_config("""
        [inference.used]
        protocol = "chat"
        model = "m"
        endpoint = "https://gateway.example/v1"
        api_key = 'hunter2"used'
        [inference.spare]
        api_key_env = "ODD_NAME"
        [vet.roles.finder]
        profile = "used"
        """)
    roba.env |= {"ODD_NAME": "hunter2-spare", "GH_TOKEN": "hunter2-forge"}
    roba.env["ANTHROPIC_CUSTOM_HEADERS"] = "X-Team: a\nX-Auth: Bearer hunter2-header"
    keys = 'hunter2"used hunter2-spare hunter2-forge hunter2-header'
    roba.write("leak.py", keys)

    def refusing(task):
        task.meter.responses.append(bytearray(json.dumps({"error": keys}).encode()))
        raise AuthError(keys)

    _, kept = record(refusing, argv=["roba", "vet", "--task", keys])
    assert_whole(kept)
    assert b"hunter2" not in b"".join(unpacked(kept.bundle.read_bytes()).values())
    assert kept.review().failure.kind == "auth"


def test_text_that_is_not_unicode_is_recorded(roba, record):
    roba.project = roba.project.rename(roba.folder / os.fsdecode(b"caf\xe9"))
    review, _ = record(argv=["roba", "vet", "-o", os.fsdecode(b"\xff")])
    assert (record.store.find(review.run_id).run.argv[-1], record.warnings) == ("\\xff", [])


def test_records_inside_the_repository_are_not_reviewed(roba, record):
    roba.env["ROBA_RECORD_DIR"] = str(roba.project / "artifacts")
    record()
    assert [file.path for file in record()[0].coverage] == ["stats.py"]


def test_a_finding_names_the_latest_run_of_this_repository_that_had_it(roba, record):
    first, second = record()[0], record()[0]
    record(finds_nothing)
    roba.write("stats.py", "# moved down\n" + AFTER)
    other = claim(title="Another", code_quote="    total = sum(values)", confidence=0.85)
    third = record(lambda _: found(claim(), other))[0]
    sightings = [each.prior_sighting for run in (first, second, third) for each in run.findings]
    assert sightings == [None, first.run_id, second.run_id, None]
    roba.git("clone", ".", "../clone")
    assert record(cwd="../clone", base="main")[0].findings[0].prior_sighting is None


@pytest.mark.parametrize("obstacle", ["../records", ".git/refs/roba"])
def test_a_failure_to_keep_something_leaves_the_verdict(roba, record, obstacle):
    roba.write(obstacle, roba.git("rev-parse", "HEAD"))
    review, kept = record(max_severity="HIGH")
    with pytest.raises(FindingsError):
        review.raise_for_status()
    (warning,) = record.warnings
    if obstacle == "../records":
        assert (kept, review.run_id, "not recorded" in warning) == (None, None, True)
    else:
        assert (kept.run.snapshot, "no snapshot" in warning) == (None, True)


def test_a_disk_that_fills_leaves_earlier_records_whole_and_no_draft(record):
    record()
    before, limits = contents(record.store.folder), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fills_the_disk(task):
        task.meter.responses.append(bytearray(2**25))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
        return found(claim())

    try:
        review, kept = record(fills_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (kept, len(review.findings)) == (None, 1)
    assert "File too large" in record.warnings[0]
    assert contents(record.store.folder) == before


KILLED_AT_EACH_STEP = """
import itertools, os, signal, sys
from roba.vet.records.store import RecordStore

store = RecordStore(os.environ, print)
(first,) = store.records()
for last_step in itertools.count():
    if os.fork() == 0:
        steps = itertools.count()
        sys.addaudithook(lambda *_: next(steps) == last_step and signal.raise_signal(9))
        run = first.run.model_copy(update={"run_id": f"run{last_step}"})
        store.add(run, {"run.json": run.model_dump_json().encode(), "passes/one/raw": b"1"})
        os._exit(0)
    print(status := os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    if status != -signal.SIGKILL:
        break
"""


def test_a_kill_at_any_step_leaves_whole_records_alone(roba, record):
    record()
    *killed, finished = roba.run([sys.executable, "-c", KILLED_AT_EACH_STEP]).out.split()
    assert (set(killed), finished) == ({str(-signal.SIGKILL)}, "0")
    assert list(record.store.folder.glob(".draft-*/run.json"))
    for kept in record.store.records():
        assert_whole(kept)
    assert len(record.store.records()) == len(list(record.store.folder.glob("[!.]*"))) >= 2


def test_sixteen_reviews_at_once_keep_sixteen_records(roba, record):
    roba.write("untracked", "the same object for all\n")
    together = threading.Barrier(16, timeout=60)

    def finder(task):
        together.wait()
        return finds_one(task)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(record, [finder] * 16))
    records = record.store.records()
    for kept in records:
        assert_whole(kept)
    refs = roba.git("for-each-ref", "--format=%(refname)", "refs/roba").split()
    assert (len(records), record.warnings) == (16, [])
    assert sorted(kept.run.snapshot for kept in records) == refs
    assert roba.git("fsck", "--strict", "--no-dangling") == ""


def test_what_no_model_was_sent_is_not_stored(record):
    review, kept = record(max_total_tokens=10)
    assert (review.incomplete, len(review.passes)) == (True, 1)
    assert not any(b"sum(values)" in data for data in files_of(kept).values())
